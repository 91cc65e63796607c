"""The nearest reference rows of each record."""
