"""Starting values, EM, uncertainty, groups and simulation; the Fit."""
