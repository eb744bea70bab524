"""Judging fits: deviance, comparison, diagnostics and recovery."""
