"""`labels export`: labeled records, ready for retraining."""
