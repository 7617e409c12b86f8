"""Runs migrations on the connection, and in the transaction, that `app.storage.migrate` hands over."""

from alembic import context

from app.storage.schema import metadata

context.configure(connection=context.config.attributes["connection"], target_metadata=metadata, render_as_batch=True)
context.run_migrations()
