"""Files in and out: trial tables, NetCDF, published data."""
