"""Each message that the monitor writes or reads, defined once."""
