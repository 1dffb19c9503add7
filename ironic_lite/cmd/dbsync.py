"""ironic-lite-dbsync: migrates the database of a cluster."""

import sys

from oslo_config import cfg

from ironic_lite.conf import CONF
from ironic_lite.db import schema
from ironic_lite.runtime import process


def main() -> None:
    CONF.register_cli_opt(
        cfg.StrOpt(
            "action",
            positional=True,
            required=False,
            default="upgrade",
            choices=["upgrade", "version"],
            help="upgrade: create or migrate the schema. version: print its revision.",
        )
    )
    with process.clear_errors():
        process.configure(sys.argv[1:], "ironic-lite-dbsync")
        if CONF.action == "upgrade":
            schema.upgrade()
        print(schema.current())
