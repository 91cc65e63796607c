"""Writes the manual's reference pages from what the code declares. It is not shipped."""
