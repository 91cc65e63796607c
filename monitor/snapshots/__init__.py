"""The snapshot store, following it, and refreshing it."""
