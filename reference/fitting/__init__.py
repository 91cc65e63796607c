"""Labeled rows to a snapshot."""
