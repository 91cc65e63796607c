"""Files and data frames to a table of named columns."""
