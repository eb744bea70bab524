"""The compiled recursion, filter and smoother: arrays in, arrays out."""
