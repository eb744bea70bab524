"""The columns that order a table and divide it into series."""

SERIES = ("subject", "visit")  # states start afresh where either changes
RESERVED = (*SERIES, "trial")
