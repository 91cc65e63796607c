"""All that needs the records before: pacing, what is new, drift, the column watch, and learning from labels."""
