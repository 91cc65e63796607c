"""A real model on real data, watched by the real service."""
