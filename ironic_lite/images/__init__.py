"""Image sources, checksums and the conductor's cache."""

from ironic_lite.images.cache import Cache, Download, shared_cache
from ironic_lite.images.source import Source
from ironic_lite.images.store import Image

__all__ = ["Cache", "Download", "Image", "Source", "shared_cache"]
