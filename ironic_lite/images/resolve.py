"""From a source to the exact content that it stands for now, and whether the asker may have it."""

import threading
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any
from urllib.parse import unquote, urlsplit

import msgspec

from ironic_lite import errors
from ironic_lite.conf import CONF
from ironic_lite.images import checksums, encodings
from ironic_lite.images.origin import Facts, LocalFile, Origin, Unreachable, read_small
from ironic_lite.images.source import Source, is_local, redact
from ironic_lite.images.store import MIB, Store, fingerprint
from ironic_lite.images.transfer import check_size

MAX_SUMS_SIZE = 4 * MIB

# More than the cache has requests at one time, so that an image is known for as long as its result is reused.
MOST_GLANCE_IMAGES = 20_000

# The most recently resolved is last.
_partition_images: OrderedDict[str, bool] = OrderedDict()
_partition_images_lock = threading.Lock()


@dataclass(frozen=True)
class Wanted:
    origin: Origin
    checksums: list[checksums.Checksum]
    facts: Facts
    any_copy: bool = False  # the newest copy will do: the origin is down, or never changes an image


def probe(source: Source) -> None:
    source.validate(require_checksum=False)
    timeout = CONF.webserver_verify_timeout
    facts = _origin_of(source).describe(timeout)
    _authorise(source, facts)
    check_size(facts.size)
    if source.sums_url:
        _read_sums(source, source.sums_url, timeout)


def resolve(source: Source, store: Store) -> Wanted:
    source.validate(require_checksum=False)
    origin = _file_in_registry(source, store) if source.is_oci else _origin_of(source)
    cached = bool(store.copies(origin.location))

    def ask(key: str, question: Callable[[float], Any]) -> Any:
        """The origin's answer, or its last one if it is down and there is a copy to serve."""
        last = store.recall(origin.location).get(key) if cached else None
        try:
            answer = question(CONF.webserver_verify_timeout if last else CONF.webserver_connection_timeout)
        except Unreachable:
            if last:
                return last
            raise
        store.remember(origin.location, key, answer)
        return answer

    expected = [source.digest] if source.digest else []
    facts = Facts()
    if source.glance_id:
        from ironic_lite.images.glance import GlanceFacts

        facts = GlanceFacts(**ask("facts", lambda timeout: asdict(origin.describe(timeout))))
        _authorise(source, facts)
        _remember_type(source.glance_id, facts.partition)
        expected += [checksums.parse(facts.checksum)] if facts.checksum else []
    if url := source.sums_url:
        key = fingerprint(f"{url} {checksums.algorithm_named(source.algorithm)}")
        expected.append(checksums.parse(ask(key, lambda timeout: _read_sums(source, url, timeout).digest)))
    if source.is_oci:
        # The layer's digest is checked in any case, and before the layer is unpacked.
        layer_checksum = checksums.parse(str(origin.describe(0).version))
        return Wanted(origin, [each for each in expected if each != layer_checksum], facts, any_copy=True)
    if isinstance(origin, LocalFile) or (cached and not expected):
        try:
            facts = origin.describe(CONF.webserver_verify_timeout)
        except Unreachable:
            return Wanted(origin, expected, facts, any_copy=True)
    return Wanted(origin, expected, facts, any_copy=bool(source.glance_id))


def _remember_type(glance_id: str, is_partition: bool) -> None:
    with _partition_images_lock:
        _partition_images[glance_id] = is_partition
        _partition_images.move_to_end(glance_id)
        if len(_partition_images) > MOST_GLANCE_IMAGES:
            _partition_images.popitem(last=False)


def is_partition_image(glance_id: str) -> bool:
    """What Glance said of an image when this process last got it from the cache."""
    return _partition_images[glance_id]


def _origin_of(source: Source) -> Origin:
    if source.is_oci:
        from ironic_lite.images import oci

        return oci.RegistryFile(source, oci.find_layer(source, CONF.webserver_verify_timeout))
    if source.glance_id:
        from ironic_lite.images.glance import GlanceImage

        return GlanceImage(source.glance_id)
    return _file_at(source.href, source.trusted, verified=bool(source.digest or source.sums_url))


def _file_in_registry(source: Source, store: Store) -> Origin:
    """The registry is asked even for a cached file: a tag may have moved, and the answer shows who may have it."""
    from ironic_lite.images import oci

    href, asker = source.href.strip(), fingerprint(repr((source.architecture, source.pull_secret)))
    last = store.recall(href).get(asker)
    known = oci.RegistryFile(source, msgspec.convert(last, oci.Layer)) if last else None
    cached = known if known and store.copies(known.location) else None
    try:
        layer = oci.find_layer(source, CONF.webserver_verify_timeout if cached else CONF.webserver_connection_timeout)
    except Unreachable:
        if cached:
            return cached
        raise
    store.remember(href, asker, msgspec.to_builtins(layer))
    return oci.RegistryFile(source, layer)


def _file_at(url: str, trusted: bool, verified: bool) -> Origin:
    if is_local(url):
        return LocalFile(url, trusted)
    from ironic_lite.images.web import WebFile

    return WebFile(url, verified)


def _authorise(source: Source, facts: Facts) -> None:
    if facts.projects is None or (facts.projects and source.project is None):
        return
    if not source.project or source.project not in facts.projects:
        # One message for all, so that it does not reveal which private images exist.
        raise errors.ImageError("Glance has no active image of that id that is visible to this project.")


def _read_sums(source: Source, url: str, timeout: float) -> checksums.Checksum:
    try:
        with _file_at(url, source.trusted, verified=False).open(0, timeout) as stream:
            body = read_small(encodings.decode(stream.chunks, stream.encoding), MAX_SUMS_SIZE, timeout)
        path = unquote(urlsplit(source.href.strip()).path) or source.glance_id or ""
        return checksums.find(body.decode("utf-8-sig", "replace"), path, source.algorithm)
    except errors.Error as error:
        raise type(error)(f"Sums file {redact(url)}: {error}") from None
