"""The curator's database, and all of the SQL."""
