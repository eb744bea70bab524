"""A fit as one dataset: its variables, the views that read them, and its NetCDF file."""
