"""A table to typed, labeled rows."""
