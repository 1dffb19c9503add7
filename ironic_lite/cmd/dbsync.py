"""ironic-lite-dbsync: migrates the database of a cluster. It takes the commands of upstream's ironic-dbsync."""

import sys

from oslo_config import cfg

from ironic_lite import errors
from ironic_lite.conf import CONF
from ironic_lite.db import engine, schema
from ironic_lite.runtime import process

_OPTIONS = [
    cfg.StrOpt(
        "action",
        positional=True,
        required=False,
        default="upgrade",
        choices=["upgrade", "create_schema", "version", "online_data_migrations"],
        help="upgrade: create or migrate the schema. create_schema: create it, but migrate none. "
        "version: print its revision, or None. online_data_migrations: check that nothing is left to migrate.",
    ),
    cfg.StrOpt("revision", help="For upgrade. Only the newest revision, or head, can be named."),
    cfg.IntOpt("max-count", min=1, help="For online_data_migrations, which never has rows left to migrate."),
]


def _run(action: str) -> str | None:
    newest = schema.revisions()[-1]
    if CONF.revision not in (None, "head", newest):
        raise errors.ConfigurationError(f"This release runs only on revision {newest}. Leave --revision out.")
    if action == "online_data_migrations":
        schema.require_current()
        return "No data is left to migrate: upgrade moves the data together with the schema."
    if action == "create_schema" and schema.current() not in (None, newest):
        raise errors.ConfigurationError("The database has a schema already. Run: ironic-lite-dbsync upgrade")
    if action != "version":
        schema.upgrade()
    return schema.current()


def main() -> None:
    CONF.register_cli_opts(_OPTIONS)
    with process.clear_errors():
        process.configure(sys.argv[1:], "ironic-lite-dbsync")
        engine.wait_for_server(process.STOP)
        print(_run(CONF.action))
