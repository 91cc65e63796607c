"""Alembic runs this, on the connection that `upgrade` gives it."""

from alembic import context

context.configure(context.config.attributes["connection"])
context.run_migrations()
