"""Many subjects at once, at a cost linear in their number: joint fits and partial pooling."""
