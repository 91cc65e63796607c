"""The service around the `reference` library. Its interface is the command line, not these modules."""
