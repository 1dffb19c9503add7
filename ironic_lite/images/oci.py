"""Images in container registries: from a tag or a digest to the one file, or container, that it stands for."""

import dataclasses
import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from ironic_lite import errors
from ironic_lite.images import checksums, reference
from ironic_lite.images.origin import Facts, Stream
from ironic_lite.images.registry import Registry
from ironic_lite.images.source import Source

_Digest = Annotated[str, Meta(pattern=rf"^(?:{reference.DIGEST})\Z")]
_CONTAINER_CONFIGS = ("application/vnd.oci.image.config.v1+json", "application/vnd.docker.container.image.v1+json")
# Registries use Go's names, and nodes the kernel's. Publishers of disk images use both.
_ARCHITECTURES = {"amd64": "x86_64", "arm64": "aarch64"}
# The values of the annotation "disktype" that an agent can write, smallest download first. Podman's machine images
# call qcow2 "qemu", and raw "applehv". An entry without the annotation comes last.
_DISK_TYPES = ("qcow2", "qemu", "raw", "applehv", None)
_MOST_NESTED_INDEXES = 4


class _Platform(Struct):
    architecture: str = ""


class _Descriptor(Struct, rename="camel"):
    digest: _Digest
    media_type: str = ""
    size: int | None = None
    platform: _Platform | None = None
    annotations: dict[str, str] | None = None

    @property
    def architecture(self) -> str:
        return _canonical(self.platform.architecture if self.platform else "")

    @property
    def disk_type(self) -> str | None:
        return (self.annotations or {}).get("disktype")


class _Manifest(Struct, rename="camel"):
    """An index has `manifests`. An image has the rest."""

    manifests: list[_Descriptor] | None = None
    artifact_type: str | None = None
    config: _Descriptor | None = None
    layers: list[_Descriptor] | None = None

    @property
    def is_container(self) -> bool:
        return not self.artifact_type and self.config is not None and self.config.media_type in _CONTAINER_CONFIGS


class Layer(Struct):
    """The file that an artifact holds."""

    digest: str
    size: int | None
    compression: str | None


def is_container(source: Source, timeout: float) -> bool:
    manifest, entry = _find_manifest(source, timeout)
    return manifest.is_container and not (entry and entry.disk_type)


def find_layer(source: Source, timeout: float) -> Layer:
    manifest, entry = _find_manifest(source, timeout)
    if manifest.is_container and not (entry and entry.disk_type):
        raise errors.ImageError(
            "It is a container image, and not a file. Deploy a bootable container with the deploy interface "
            "bootc or autodetect."
        )
    layers = manifest.layers or []
    if len(layers) != 1:
        raise errors.ImageError(f"It holds {len(layers)} files, and must hold exactly one.")
    media_type = layers[0].media_type
    if media_type.endswith(("tar+gzip", "tar+zstd", "tar.gzip")):
        raise errors.ImageError("It holds an archive of a directory, and not one file.")
    compression = next((name for name in ("gzip", "zstd") if media_type.endswith(name)), None)
    return Layer(layers[0].digest, layers[0].size, compression)


def _find_manifest(source: Source, timeout: float) -> tuple[_Manifest, _Descriptor | None]:
    """The image's manifest, and the entry of an index that led to it."""
    named = reference.parse(source.href)
    registry = Registry(named, source.pull_secret)
    digest, entry = named.digest, None
    for _ in range(_MOST_NESTED_INDEXES):
        manifest = _parse(registry.read_manifest(digest or named.tag, timeout), digest)
        if manifest.manifests is None:
            return manifest, entry
        entry = _choose(manifest.manifests, source.architecture)
        digest = entry.digest
    raise errors.ImageError(f"Its indexes are nested more than {_MOST_NESTED_INDEXES} deep.")


def _parse(document: bytes, digest: str | None) -> _Manifest:
    if digest:
        algorithm, _, expected = digest.partition(":")
        if hashlib.new(algorithm, document).hexdigest() != expected:
            raise errors.ImageError(f"The manifest that the registry sent does not have the digest {digest}.")
    try:
        return msgspec.json.decode(document, type=_Manifest)
    except (ValueError, RecursionError) as error:
        raise errors.ImageError(f"Its manifest cannot be read: {error}") from None


def _canonical(architecture: str) -> str:
    name = architecture.strip().lower()
    return _ARCHITECTURES.get(name, name)


def _choose(entries: list[_Descriptor], architecture: str | None) -> _Descriptor:
    # Build tools add attestations to an index, under the architecture "unknown".
    usable = [entry for entry in entries if entry.architecture != "unknown" and entry.disk_type in _DISK_TYPES]
    if not usable:
        raise errors.ImageError("Its index lists nothing that can be deployed, such as a qcow2 or raw disk.")
    offered = sorted({entry.architecture for entry in usable} - {""})
    listing = ", ".join(offered)[:200]
    if architecture:
        usable = [entry for entry in usable if entry.architecture in (_canonical(architecture), "")]
    elif len(offered) > 1:
        raise errors.ImageError(
            f"It comes for several architectures ({listing}). Set the node's properties/cpu_arch, "
            "or name one manifest by its digest."
        )
    if not usable:
        raise errors.ImageError(f"It comes for {listing}, but not for {architecture}.")
    return min(usable, key=lambda entry: (_DISK_TYPES.index(entry.disk_type), not entry.architecture))


class RegistryFile:
    """Implements `origin.Origin`. A blob never changes."""

    def __init__(self, source: Source, layer: Layer) -> None:
        named = reference.parse(source.href)
        # The same blob may be listed both as compressed and as it is.
        self.location = f"{reference.SCHEME}{named.registry}/{named.repository}@{layer.digest} {layer.compression}"
        self._registry = Registry(named, source.pull_secret)
        self._layer = layer

    def describe(self, timeout: float) -> Facts:
        return Facts(self._layer.size, self._layer.digest)

    @contextmanager
    def open(self, offset: int, timeout: float) -> Iterator[Stream]:
        layer = self._layer
        with self._registry.open_blob(layer.digest, offset, timeout) as stream:
            # A store may label a blob with an encoding, but the digest is that of the bytes as they are stored.
            yield dataclasses.replace(
                stream,
                size=layer.size if stream.size is None else stream.size,
                version=layer.digest,
                encoding=layer.compression,
                checksum=checksums.parse(layer.digest),
            )
