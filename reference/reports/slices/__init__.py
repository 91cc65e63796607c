"""The search for the conditions under which a model does worst. docs/slices.md gives the method."""
