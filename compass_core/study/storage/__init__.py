"""What the steps keep under `.work/`, for each other and for the next run."""
