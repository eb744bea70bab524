"""One function per figure, each returning a matplotlib Figure."""
