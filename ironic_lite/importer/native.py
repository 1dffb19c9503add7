"""The files of `openstack baremetal create`: the API's own fields, nested."""

from ironic_lite.importer.document import Item
from ironic_lite.importer.fleet import Entry, Fleet


def read(documents: list[Item], fleet: Fleet) -> None:
    for document in documents:
        top = fleet.mapping(document, "The file")
        for item in fleet.sequence(top.pop("chassis", None), "chassis"):
            chassis = Entry(item.place, fleet.mapping(item, "A chassis"))
            fleet.chassis.append(chassis)
            _nodes(chassis.fields.pop("nodes", None), chassis, fleet)
        _nodes(top.pop("nodes", None), None, fleet)
        fleet.note_unused(top)


def _nodes(items: Item | None, chassis: Entry | None, fleet: Fleet) -> None:
    for item in fleet.sequence(items, "nodes"):
        node = fleet.add_node(item.place)
        node.parent, node.fields = chassis, fleet.mapping(item, "A node")
        if "driver" not in node.fields:
            fleet.report.problem(item.place, "The node has no driver.")
        # This call only reports a password that YAML reads as null.
        fleet.mapping(node.fields.get("driver_info"), "driver_info")
        node.ports = ports(node.fields.pop("ports", None), None, fleet)
        for part in fleet.sequence(node.fields.pop("portgroups", None), "portgroups"):
            group = Entry(part.place, fleet.mapping(part, "A port group"))
            node.portgroups.append(group)
            node.ports += ports(group.fields.pop("ports", None), group, fleet)


def ports(items: Item | None, group: Entry | None, fleet: Fleet) -> list[Entry]:
    return [Entry(item.place, fleet.mapping(item, "A port"), group) for item in fleet.sequence(items, "ports")]
