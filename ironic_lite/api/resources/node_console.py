"""A node's serial console."""

from typing import Any

import pecan

from ironic_lite.api import app, values
from ironic_lite.api.request import Request
from ironic_lite.api.resources.nodes import NODES
from ironic_lite.api.routing import Param
from ironic_lite.objects import Node
from ironic_lite.rpc import client


def show(request: Request, node: Node) -> Any:
    if not node.console_enabled:
        return {"console_enabled": False, "console_info": None}
    return client.for_node(node).get_console(node_uuid=node.uuid)


def switch(request: Request, node: Node) -> pecan.Response:
    client.for_node(node).set_console(node_uuid=node.uuid, enabled=request.payload["enabled"])
    response = app.json_response(None, 202)
    response.headerlist.append(("Location", f"{request.base}/v1/nodes/{node.uuid}/states/console"))
    return response


_SWITCH = {"enabled": Param(values.BOOLEAN, required=True)}
ROUTES = [
    NODES.item("GET", "/states/console", show, "node:get_console"),
    NODES.item("PUT", "/states/console", switch, "node:set_console_state", 202, body=_SWITCH),
]
