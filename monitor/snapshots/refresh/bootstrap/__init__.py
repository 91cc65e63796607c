"""`reference.bootstrap`: from a topic and no label to a first fit."""
