"""Logged traffic through the worker's own pipeline, with no Kafka."""
