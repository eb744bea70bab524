"""What a study's config may hold, and how it is read. docs/config.md is the reference."""
