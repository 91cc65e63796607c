"""The watch on a stream's columns."""
