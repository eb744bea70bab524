"""A study: its config, its folder of results, and the steps that the workflow's rules call."""
