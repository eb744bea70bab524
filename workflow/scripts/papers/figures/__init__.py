"""A report section for each part of the papers, drawn from stored results alone."""
