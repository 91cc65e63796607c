"""The curator's database, and all of its SQL: records, the log of labels, the queue, audits and their figures."""
