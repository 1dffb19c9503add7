"""`ironic-lite deploy`: take many nodes to `active` with one image, as a rollout."""

import argparse
from collections.abc import Callable, Sequence
from typing import Any

from ironic_lite import errors
from ironic_lite.cli import command
from ironic_lite.cli.fleet import files, precache, rollout_limits, rollout_start
from ironic_lite.client.connection import Connection


def _add_arguments(parser: argparse.ArgumentParser) -> None:
    command.add_where(parser, required=True)
    parser.add_argument("--image", metavar="URL", required=True, help="a URL, or the UUID of a Glance image")
    parser.add_argument("--checksum", help="the image's digest, or the URL of a sums file")
    parser.add_argument("--rebuild", action="store_true", help="overwrite the nodes that are deployed already, too")
    parser.add_argument("--name", help="a name for the rollout; by default the service makes one up")
    parser.add_argument("--no-precache", action="store_true", help="start without waiting for the image's download")
    instance = parser.add_argument_group("what the nodes get")
    instance.add_argument(
        "--hostname", metavar="PATTERN", help="as in web{index:02} or {name}.{extra.rack}; default: the node's name"
    )
    instance.add_argument(
        "--ssh-key", metavar="FILE", action="append", dest="ssh_keys", help="a file of public keys; may be repeated"
    )
    instance.add_argument("--user-data", metavar="FILE", help="for cloud-init or Ignition")
    instance.add_argument("--network-data", metavar="FILE", help="OpenStack's network_data.json, as YAML or JSON")
    instance.add_argument("--instance-info", metavar="FILE", help="more keys for instance_info, as YAML or JSON")
    instance.add_argument(
        "--per-node",
        metavar="FILE",
        help="YAML or JSON with a node's own hostname, ssh_keys, user_data or network_data under its name",
    )
    rollout_limits.add_arguments(parser)


def _public_keys(name: str) -> list[str]:
    """From a .pub file, or one like authorized_keys."""
    text = files.read_text(name)
    # The service refuses it too, but a private key must not even leave this machine.
    if "PRIVATE KEY" in text or text.startswith("PuTTY-User-Key-File"):
        raise errors.Invalid(f"{name} is a private key. Give the public one, from the .pub file.")
    lines = (line.strip() for line in text.splitlines())
    if keys := [line for line in lines if line and not line.startswith("#")]:
        return keys
    raise errors.Invalid(f"{name} holds no SSH key.")


def _mapping(name: str) -> dict[str, Any]:
    return files.mapping(files.read(name), name, ())


def _per_node(name: str) -> dict[str, Any]:
    document = files.read(name)
    # A host name such as 0101 must stay text.
    return {
        node: files.mapping(document.value[node], name, ("hostname",)) for node in files.mapping(document, name, ())
    }


def _deployment(options: argparse.Namespace) -> dict[str, Any]:
    deployment = {"image": options.image, "rebuild": options.rebuild}
    readers: dict[str, Callable[[Any], Any]] = {
        "checksum": str.strip,
        "hostname": str.strip,
        "ssh_keys": lambda names: [key for name in names for key in _public_keys(name)],
        # With a carriage return after "#!/bin/sh", the script would not run.
        "user_data": lambda name: files.read_text(name).replace("\r\n", "\n"),
        "network_data": _mapping,
        "instance_info": _mapping,
    }
    deployment |= {key: read(given) for key, read in readers.items() if (given := getattr(options, key)) is not None}
    return deployment if options.per_node is None else deployment | {"nodes": _per_node(options.per_node)}


def _run(api: Connection, options: argparse.Namespace) -> int:
    deployment = _deployment(options)
    body = {"where": options.where, "deploy": deployment} | ({} if options.name is None else {"name": options.name})

    def prepare(node_uuids: set[str]) -> None:
        if not options.no_precache:
            image = {"id": deployment["image"], "checksum": deployment.get("checksum")}
            precache.precache(api, image, options.where, node_uuids)

    return rollout_start.start(api, body, options, prepare)


DEPLOY = command.Command("Take the selected nodes to active with one image, within limits", _add_arguments, _run)


def main(arguments: Sequence[str]) -> None:
    command.main("deploy", DEPLOY, arguments)
