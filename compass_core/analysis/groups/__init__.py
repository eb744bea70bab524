"""Statistics across subjects, and between groups."""
