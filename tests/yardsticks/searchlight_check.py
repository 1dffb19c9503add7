"""Give notifications to Searchlight's own listener endpoint and ironic handlers, with a recorder for Elasticsearch.

It runs in Searchlight's environment. It reads a JSON list of notifications, and prints a JSON object: for each event
type that Searchlight knows, the faults of each such notification.
"""

import json
import logging
import sys
from unittest import mock

from searchlight import listener
from searchlight.elasticsearch.plugins.ironic import notification_handlers as ironic


class Faults(logging.Handler):
    """Searchlight only logs what its handlers raise."""

    def __init__(self):
        super().__init__(logging.ERROR)
        self.found = []

    def emit(self, record):
        self.found.append(record.getMessage())


def endpoint_over(index):
    index.plugin.configure_mock(parent_plugin=None, admin_only_fields=[], include_region_name=False)
    index.plugin.get_document_id_field.return_value = "uuid"
    ports = mock.Mock(**{"delete_documents_with_parent.return_value": []})
    handlers = {
        "node": ironic.NodeHandler(index, None, port_helper=ports),
        "port": ironic.PortHandler(index, None),
        "chassis": ironic.ChassisHandler(index, None),
    }
    plugins = {kind: mock.Mock(**{"obj.get_notification_handler.return_value": one}) for kind, one in handlers.items()}
    return listener.NotificationEndpoint(plugins, mock.Mock())


def main():
    listener.CONF([], default_config_files=[], default_config_dirs=[])
    index, faults = mock.Mock(), Faults()
    logging.getLogger().addHandler(faults)
    endpoint = endpoint_over(index)
    verdicts = {event_type: [] for event_type in endpoint.notification_target_map}
    for message in json.load(sys.stdin):
        if message["event_type"] not in verdicts:
            continue
        index.reset_mock()
        faults.found = []
        receive = getattr(endpoint, message["priority"].lower())
        metadata = {"timestamp": message["timestamp"]}
        receive({}, message["publisher_id"], message["event_type"], message["payload"], metadata)
        writes = [call for call in index.method_calls if call[0].startswith(("save", "update", "delete"))]
        if message["payload"]["ironic_object.data"]["uuid"] not in str(writes):
            faults.found.append("The resource was not written to the index.")
        verdicts[message["event_type"]].append(faults.found)
    json.dump(verdicts, sys.stdout)


if __name__ == "__main__":
    main()
