"""Getting a firmware image to a BMC: as a URL that it fetches, or as an upload."""

import re
import secrets
from collections.abc import Callable
from functools import partial

import orjson

from ironic_lite import errors, images
from ironic_lite.conf import CONF
from ironic_lite.conf.redfish import FIRMWARE_TRANSFERS
from ironic_lite.drivers import downloads
from ironic_lite.drivers.parameters import DriverInfo
from ironic_lite.drivers.redfish import actions, faults, firmware_components
from ironic_lite.drivers.redfish.bmc import BMC
from ironic_lite.drivers.redfish.documents import Document, Reply, canonical, flag, number, strings, text
from ironic_lite.drivers.redfish.firmware_components import Component
from ironic_lite.drivers.redfish.transport import Upload
from ironic_lite.images.source import is_web, redact
from ironic_lite.objects import Node

Send = Callable[[], Reply]


def preference(node: Node) -> str:
    return DriverInfo(node).choice("redfish_firmware_transfer", FIRMWARE_TRANSFERS, CONF.redfish.firmware_transfer)


def update_service(bmc: BMC) -> Document:
    service = bmc.follow(bmc.root, "UpdateService")
    if flag(service, "ServiceEnabled") is False:
        raise errors.Unsupported(f"{bmc.name} has its update service switched off.")
    return service


def is_fetched_from_origin(bmc: BMC, service: Document, source: images.Source) -> bool:
    """A conductor without a listener has no URL of its own to give, and then needs no copy of the image either."""
    if downloads.can_serve() or source.checksum or not is_web(source.href) or preference(bmc.task.node) == "upload":
        return False
    return actions.find(bmc, service, "UpdateService.SimpleUpdate") is not None


def plan(bmc: BMC, service: Document, component: Component, source: images.Source, file: images.Image | None) -> Send:
    """Choose and check a way, and return what starts the update. `file` is the conductor's copy of the image."""
    # BMCs tell a package's kind by its name.
    name = re.sub(r"[^A-Za-z0-9._-]", "_", redact(source.href).rstrip("/").rpartition("/")[2])
    wanted = preference(bmc.task.node)
    ways: list[Send] = []
    reasons: list[str] = []
    for way, build in (("url", _by_url), ("upload", _by_upload)):
        try:
            ways += [build(bmc, service, component, source, file, name)] if wanted in ("auto", way) else []
        except errors.Unsupported as error:
            reasons.append(str(error))
    if not ways:
        raise errors.Unsupported(f"Image {source} cannot reach the BMC. {' '.join(reasons)}")
    return partial(_first_that_exists, ways)


def _first_that_exists(ways: list[Send]) -> Reply:
    for send in ways[:-1]:
        try:
            return send()
        except faults.Refused as error:
            # Some BMCs list SimpleUpdate and do not have it, or have it only with a licence.
            is_absent = error.code in (404, 405, 501) or "ActionNotSupported" in faults.error_text(error.reply)
            if not is_absent and not isinstance(error, faults.Unlicensed):
                raise
    return ways[-1]()


def _by_url(
    bmc: BMC, service: Document, component: Component, source: images.Source, file: images.Image | None, name: str
) -> Send:
    action = actions.require(bmc, service, "UpdateService.SimpleUpdate")
    if file and not downloads.can_serve():
        raise errors.Unsupported("The conductor has no URL from which the BMC could fetch it: set my_ip or http_url.")
    url = downloads.url_of(file, name, base=downloads.base_for_bmc(bmc.task.node)) if file else source.href
    protocol = {"TransferProtocol": action.choose("TransferProtocol", url.partition(":")[0].upper())}
    parameters = {"ImageURI": url, **bmc.vendor.update_parameters(action, component.name)}
    if "TransferProtocol" in action.known:
        parameters |= protocol
    on_demand: Document = dict(protocol)
    if target := _target(bmc, action, component):
        on_demand["Targets"] = [target]
        # With several systems, the image alone does not say which is meant.
        if "Targets" in action.allowed or len(bmc.paths(bmc.root, "Systems")) > 1:
            parameters["Targets"] = [target]
    return action.request(parameters, on_demand).send


def _target(bmc: BMC, action: actions.Action, component: Component) -> str | None:
    own: str = component.resource["@odata.id"]
    if "Targets" not in action.allowed:
        return own
    allowed = {canonical(path): path for path in action.allowed["Targets"]}
    candidates = filter(None, (firmware_components.inventory_path(bmc, component.name), own))
    return next((allowed[canonical(path)] for path in candidates if canonical(path) in allowed), None)


def _by_upload(
    bmc: BMC, service: Document, component: Component, source: images.Source, file: images.Image | None, name: str
) -> Send:
    multipart = text(service, "MultipartHttpPushUri")
    uri = multipart or (text(service, "HttpPushUri") if bmc.vendor.has_plain_push else None)
    if not uri or not file:
        bmc.lacks("a standard upload of firmware")
    if (limit := number(service, "MaxImageSizeBytes")) and file.size > limit:
        raise errors.Unsupported(f"{bmc.name} takes uploads of up to {limit} bytes, and the image has {file.size}.")
    if not multipart:
        return partial(bmc.send, "POST", uri, Upload("application/octet-stream", file.path))
    parameters: Document = {"Targets": bmc.vendor.upload_targets(component.name, component.resource["@odata.id"])}
    times = strings(service, "MultipartHttpPushUri@Redfish.OperationApplyTimeSupport", "SupportedValues")
    is_staged = bmc.vendor.reboots_for_immediate_update and component.name != "bmc"
    order = ("OnReset", "Immediate") if is_staged else ("Immediate", "OnReset")
    if apply_time := next((each for each in order if not times or each in times), None):
        parameters["@Redfish.OperationApplyTime"] = apply_time
    return partial(bmc.send, "POST", uri, _form(parameters, file, name))


def _form(parameters: Document, file: images.Image, name: str) -> Upload:
    boundary = secrets.token_hex(16)
    lines = [
        f"--{boundary}",
        'Content-Disposition: form-data; name="UpdateParameters"',
        "Content-Type: application/json",
        "",
        orjson.dumps(parameters).decode(),
        f"--{boundary}",
        f'Content-Disposition: form-data; name="UpdateFile"; filename="{name}"',
        "Content-Type: application/octet-stream",
        "",
        "",
    ]
    before, after = "\r\n".join(lines).encode(), f"\r\n--{boundary}--\r\n".encode()
    return Upload(f"multipart/form-data; boundary={boundary}", file.path, before, after)
