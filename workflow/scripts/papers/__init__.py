"""What the papers' studies need beyond the general workflow. docs/papers.md is the map.

Each study has a module that computes a Dataset, and one under `figures` that draws from it alone.
"""
