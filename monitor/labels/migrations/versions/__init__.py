"""Alembic's revisions, each named for the format that it makes."""
