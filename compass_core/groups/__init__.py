"""From one subject to a group: joint fits, partial pooling, and statistics across subjects."""
