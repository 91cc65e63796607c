"""From the reference file and the stored labels to the next snapshot in use."""
