"""Broken columns: finding them in a stream, and judging a record without the values that cannot be trusted."""
