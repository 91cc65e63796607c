"""Decode, score, decide, deliver, commit. A worker can start from nothing but Kafka and the store."""
