"""Alembic's entry point. It runs in the transaction that `schema.upgrade` has opened."""

from alembic import context

context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=context.config.attributes["models"],
    render_as_batch=True,
)
with context.begin_transaction():
    context.run_migrations()
