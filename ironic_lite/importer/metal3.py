"""Metal3 BareMetalHost manifests, with the Secrets that hold their logins."""

import base64
from collections.abc import Iterator

from ironic_lite.importer.document import Item
from ironic_lite.importer.fleet import Entry, Fleet

_Secrets = dict[tuple[str | None, str | None], dict[str, Item]]
_SPEC = {"architecture": "properties.cpu_arch", "description": "description"}
_BMC = {"address": "bmc.address"}
_IMAGE = {
    "url": "instance_info.image_source",
    "checksum": "instance_info.image_checksum",
    "format": "instance_info.image_disk_format",
}
# Metal3 matches some hints as substrings, and the size as a minimum.
_HINTS = {
    "deviceName": ("name", ""),
    "hctl": ("hctl", ""),
    "model": ("model", "<in> "),
    "vendor": ("vendor", "<in> "),
    "serialNumber": ("serial", ""),
    "minSizeGigabytes": ("size", ">= "),
    "wwn": ("wwn", ""),
    "wwnWithExtension": ("wwn_with_extension", ""),
    "wwnVendorExtension": ("wwn_vendor_extension", ""),
}
_CHOICES: dict[str, tuple[str, dict[str, object]]] = {
    "bootMode": (
        "properties.capabilities",
        {"UEFI": "boot_mode:uefi", "UEFISecureBoot": "boot_mode:uefi,secure_boot:true", "legacy": "boot_mode:bios"},
    ),
    "automatedCleaningMode": ("automated_clean", {"metadata": True, "disabled": False}),
}


def read(documents: list[Item], fleet: Fleet) -> None:
    secrets: _Secrets = {}
    hosts = []
    for item, manifest in _manifests(documents, fleet):
        kind, metadata = _text(manifest.pop("kind", None)), fleet.mapping(manifest.pop("metadata", None), "metadata")
        identity = _text(metadata.get("namespace")), _text(metadata.get("name"))
        if str(kind).lower() == "baremetalhost":
            hosts.append((item, identity, metadata, manifest))
        elif str(kind).lower() != "secret":
            fleet.report.note(item.place, "Only BareMetalHosts and their Secrets are imported, not this manifest")
        elif secrets.setdefault(identity, manifest) is not manifest:
            fleet.report.problem(item.place, "An earlier Secret has the same name.")
    for item, (namespace, name), metadata, manifest in hosts:
        node = fleet.add_node(item.place)
        if name:
            node.set("name", metadata["name"].with_value(f"{namespace}~{name}" if namespace else name))
        else:
            fleet.report.problem(item.place, "The host has no metadata.name.")
        fleet.move(metadata, node, {"labels": "extra.labels"})
        fleet.note_unused({key: metadata[key] for key in metadata.keys() & {"annotations"}}, "metadata.")
        spec = fleet.mapping(manifest.pop("spec", None), "spec")
        _read_bmc(fleet.mapping(spec.pop("bmc", None), "spec.bmc"), namespace, secrets, node, fleet)
        _read_spec(spec, node, fleet)
        manifest.pop("apiVersion", None)
        fleet.note_unused(manifest)


def _text(item: Item | None) -> str | None:
    return item.text if item else None


def _manifests(items: list[Item], fleet: Fleet) -> Iterator[tuple[Item, dict[str, Item]]]:
    for item in items:
        manifest = {"items": item} if isinstance(item.value, list) else fleet.mapping(item, "A manifest")
        if "items" in manifest:
            yield from _manifests(fleet.sequence(manifest["items"], "items"), fleet)
        else:
            yield item, manifest


def _read_bmc(bmc: dict[str, Item], namespace: str | None, secrets: _Secrets, node: Entry, fleet: Fleet) -> None:
    fleet.move(bmc, node, _BMC)
    if skip_verification := bmc.pop("disableCertificateVerification", None):
        if not isinstance(skip_verification.value, bool):
            fleet.report.problem(skip_verification.place, "disableCertificateVerification must be true or false.")
        node.set("bmc.verify_ca", skip_verification.with_value(False) if skip_verification.value else None)
    if reference := bmc.pop("credentialsName", None):
        # A manifest without a namespace gets the one that it is applied to.
        secret = secrets.get((namespace, reference.text), secrets.get((None, reference.text)))
        if secret is None:
            fleet.report.problem(reference.place, "The file has no Secret of this name in the host's namespace.")
        else:
            _read_login(secret, reference, node, fleet)
    fleet.note_unused(bmc, "spec.bmc.")


def _read_login(secret: dict[str, Item], reference: Item, node: Entry, fleet: Fleet) -> None:
    encoded, clear = (fleet.mapping(secret.get(key), key) for key in ("data", "stringData"))
    for key in ("username", "password"):
        if key in clear:
            node.set(f"bmc.{key}", clear[key])
        elif key not in encoded:
            fleet.report.problem(reference.place, f"This Secret has no {key}.")
        else:
            try:
                text = base64.b64decode("".join((encoded[key].text or "?").split()), validate=True).decode()
            except ValueError:
                fleet.report.problem(encoded[key].place, f"The {key} is not base64 of UTF-8 text.")
                continue
            # `echo | base64` leaves a line end, which no BMC's login has.
            item = encoded[key].with_value(text.rstrip("\r\n"))
            node.set(f"bmc.{key}", fleet.password(item) if key == "password" else item)


def _read_spec(spec: dict[str, Item], node: Entry, fleet: Fleet) -> None:
    fleet.move(spec, node, _SPEC)
    if (address := spec.pop("bootMACAddress", None)) and address.value != "":
        node.add_port(address)
    for key, (path, choices) in _CHOICES.items():
        if item := spec.pop(key, None):
            if item.text not in choices:
                fleet.report.problem(item.place, f"{key} must be one of: {', '.join(choices)}.")
            node.set(path, item.with_value(choices.get(item.text or "")))
    hints = fleet.mapping(spec.pop("rootDeviceHints", None), "rootDeviceHints")
    fleet.move(hints, node, {"rotational": "properties.root_device.rotational"})
    for key, (name, operator) in _HINTS.items():
        if (item := hints.pop(key, None)) and item.text and item.value != 0:
            name = "by_path" if item.text.startswith("/dev/disk/by-path/") else name
            node.set(f"properties.root_device.{name}", item.with_value(operator + item.text))
    # A hint that is dropped could send the image to the wrong disk.
    for key, item in hints.items():
        fleet.report.problem(item.place, f'"{key}" is not a root device hint. Known: rotational, {", ".join(_HINTS)}.')
    if "image" in spec and _text(fleet.mapping(spec["image"], "image").get("format")) != "live-iso":
        image = fleet.mapping(spec.pop("image"), "image")
        # The service tells the algorithm by the checksum's length.
        image.pop("checksumType", None)
        fleet.move(image, node, _IMAGE)
        fleet.note_unused(image, "spec.image.")
    fleet.note_unused(spec, "spec.")
