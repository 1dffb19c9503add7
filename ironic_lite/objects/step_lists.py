"""Lists of steps that are kept for use on many nodes."""

from ironic_lite.db.tables import resources as tables
from ironic_lite.objects.base import Record


class DeployTemplate(Record, table=tables.deploy_templates, noun="deploy template"):
    VERSION = "1.0"


class Runbook(Record, table=tables.runbooks, noun="runbook"):
    VERSION = "1.0"
