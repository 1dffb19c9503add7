"""What the API asks of a conductor before and after it stores a pre-caching request."""

import threading
from concurrent.futures import ThreadPoolExecutor

from ironic_lite import errors, images
from ironic_lite.conductor.endpoints.base import Endpoint, rpc
from ironic_lite.conductor.jobs.runner import Job
from ironic_lite.conductor.scheduler import Scheduler
from ironic_lite.conf import CONF
from ironic_lite.rpc import calls

_MAX_CHECKS = 16
_PROBES_PER_CHECK = 16
# Seconds that a further check waits for its turn.
_CHECK_WAIT = 5


class Precaching(Endpoint, calls.PrecachingCalls):
    def __init__(self, scheduler: Scheduler, requests_job: Job) -> None:
        super().__init__(scheduler)
        self._requests_job = requests_job
        self._free_checks = threading.Semaphore(_MAX_CHECKS)

    @rpc
    def check_images(self, *, wanted: list[dict[str, str | None]]) -> None:
        sources = [images.Source(str(image["id"]), image.get("checksum")) for image in wanted]
        for source in sources:
            try:
                source.validate(require_checksum=True)
            except errors.Invalid as error:
                raise errors.Invalid(str(error) if str(source) in str(error) else f"Image {source}: {error}") from None
        if not self._free_checks.acquire(timeout=_CHECK_WAIT):
            raise errors.Unavailable(f"Conductor {CONF.host} is checking the images of {_MAX_CHECKS} other requests.")
        pool = ThreadPoolExecutor(_PROBES_PER_CHECK, "probe")
        try:
            list(pool.map(images.shared_cache().probe, sources))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
            self._free_checks.release()

    @rpc
    def start_precaching(self) -> None:
        self._requests_job.wake()
