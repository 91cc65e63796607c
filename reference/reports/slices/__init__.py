"""The search for the conditions under which a model does worst. docs/methods/error.md gives the method."""
