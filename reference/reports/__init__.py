"""Answers for people: evaluation, label quality, the study, and their reports."""
