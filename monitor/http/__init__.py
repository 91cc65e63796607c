"""The two listeners: probes and metrics on one, scoring and the review page on the other."""
