"""The listeners: probes and metrics on one; the API, the review site and the bridge to Label Studio on the other."""
