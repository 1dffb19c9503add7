"""Sending the writes that the importer has planned."""

from ironic_lite import errors, redaction
from ironic_lite.client.connection import Connection
from ironic_lite.importer.plan import Job


def write(job: Job, api: Connection) -> str | None:
    """Gives the service's reason if it refuses a write. A fault that would hit every job is raised."""
    for each in job.writes:
        try:
            api.request(*each)
        except (errors.Invalid, errors.Conflict, errors.Forbidden, errors.NotFound) as error:
            return redaction.text(str(error), each.body)
    return None
