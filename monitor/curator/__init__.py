"""Keeps the review queue and the labels, checks the promise against the audit, and publishes fresh snapshots."""
