"""The report: its built-in sections, and the page that holds them."""
