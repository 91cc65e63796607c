"""The bridge to Label Studio: records go out as tasks, and annotations come back as labels."""
