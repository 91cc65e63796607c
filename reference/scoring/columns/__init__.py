"""What a snapshot knows of each column, and judging a record without the values that cannot be trusted."""
