"""Serving logs as they are written: where a message keeps each part of its records."""
