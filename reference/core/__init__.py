"""Errors, limits, options and array types: the words that every other package uses."""
