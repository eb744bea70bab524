"""What the workflow's rules run. A step is a function of a Study, and of its rule's wildcards."""
