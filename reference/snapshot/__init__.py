"""A fitted reference set, and the form in which it is stored."""
