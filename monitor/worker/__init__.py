"""Decode, score, decide, deliver, commit. A worker keeps no durable state."""
