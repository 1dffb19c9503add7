"""Config drives, as the agent takes them: a URL, or an ISO that is gzipped and in base64."""

import base64
import gzip
import io
import json
from typing import Any

from ironic_lite import errors, redaction
from ironic_lite.db import attachments
from ironic_lite.objects import Node

_FILES = {
    "meta_data": "meta_data.json",
    "network_data": "network_data.json",
    "vendor_data": "vendor_data2.json",
    "user_data": "user_data",
}


def store(node: Node, configdrive: str | dict[str, Any]) -> None:
    """It is kept beside the node, since it is large; instance_info shows only that there is one."""
    attachments.put(node.uuid, "configdrive", configdrive)
    node.instance_info["configdrive"] = redaction.MASK


def as_given(node: Node) -> Any:
    given = node.instance_info.get("configdrive")
    return attachments.get(node.uuid, "configdrive") if given == redaction.MASK else given


def for_agent(node: Node) -> str | None:
    given = as_given(node)
    if isinstance(given, dict):
        return base64.b64encode(gzip.compress(_build_iso(node, given), mtime=0)).decode()
    return given or None


def check(configdrive: Any) -> None:
    """The content stays opaque, but a wrong wrapping should not be found after the disk is written."""
    if not configdrive or configdrive == redaction.MASK or isinstance(configdrive, dict):
        return
    if not isinstance(configdrive, str) or not configdrive.lstrip().startswith(("H4sI", "http://", "https://")):
        raise errors.Invalid("The config drive must be a JSON object, a URL, or an ISO that is gzipped and in base64.")


def _build_iso(node: Node, parts: dict[str, Any]) -> bytes:
    import pycdlib

    identity = {"uuid": node.instance_uuid or node.uuid} | ({"name": node.name} if node.name else {})
    parts = parts | {"meta_data": identity | (parts.get("meta_data") or {})}
    iso = pycdlib.PyCdlib()
    iso.new(interchange_level=3, vol_ident="config-2", joliet=3, rock_ridge="1.09")
    iso.add_directory("/OPENSTACK", rr_name="openstack", joliet_path="/openstack")
    for folder, version in (("LATEST", "latest"), ("V2018", "2018-08-27")):
        iso.add_directory(f"/OPENSTACK/{folder}", rr_name=version, joliet_path=f"/openstack/{version}")
        for key, name in _FILES.items():
            if parts.get(key) is not None:
                content = (parts[key] if isinstance(parts[key], str) else json.dumps(parts[key])).encode()
                iso.add_fp(
                    io.BytesIO(content),
                    len(content),
                    f"/OPENSTACK/{folder}/{key.upper()}.;1",
                    rr_name=name,
                    joliet_path=f"/openstack/{version}/{name}",
                )
    image = io.BytesIO()
    iso.write_fp(image)
    iso.close()
    return image.getvalue()
