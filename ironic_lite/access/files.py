"""Files that an operator edits while the service runs."""

import os
import time
from pathlib import Path

# A file's times may be this coarse, so a file that is younger can change again without showing it.
_TIME_RESOLUTION_NS = 2 * 10**9

_known: dict[str, tuple[tuple[int, ...], str]] = {}


def current_text(path: str) -> str:
    """The file's text as it is now. Each request asks, so a file that has not changed is not read again."""
    status = os.stat(path)  # noqa: PTH116 - making a Path costs more than the call
    version = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    if (known := _known.get(path)) and known[0] == version:
        return known[1]
    has_settled = time.time_ns() - status.st_ctime_ns > _TIME_RESOLUTION_NS
    text = Path(path).read_text(encoding="utf-8-sig")
    if has_settled:
        _known[path] = (version, text)
    return text
