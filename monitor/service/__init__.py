"""Wiring, and the process around one monitor or several."""
