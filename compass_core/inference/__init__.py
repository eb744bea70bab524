"""Maximising and pooling: an objective in, numbers out."""
