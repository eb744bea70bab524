"""The compiled filter, smoother and observation families: arrays in, arrays out."""
