"""Notices that the process has run out of file descriptors, which would fail job after job."""

import errno
import gc
import logging
import math
import os
from collections.abc import Callable

from onward.clock import monotonic

log = logging.getLogger("onward.worker")

#: The process counts as exhausted unless it can open this many pipes.
SPARE_PIPES = 4
CHECK_EVERY = 0.25
#: A worker that is idle and still out of descriptors after this long will stay so.
IDLE_PATIENCE = 3.0

_checked_at = -math.inf
_exhausted = False


def are_exhausted(*, max_age: float = 0) -> bool:
    """An answer up to `max_age` seconds old saves the system calls."""
    global _checked_at, _exhausted
    if monotonic() - _checked_at >= max_age:
        _checked_at, _exhausted = monotonic(), not _can_open()
    return _exhausted


def _can_open() -> bool:
    opened: list[int] = []
    try:
        for _ in range(SPARE_PIPES):
            opened += os.pipe()
    except OSError as error:
        return error.errno not in (errno.EMFILE, errno.ENFILE)
    finally:
        for descriptor in opened:
            os.close(descriptor)
    return True


class Shortage:
    """While it lasts, a worker claims nothing, and leaves the jobs to workers that can run them."""

    def __init__(
        self, lease: float, give_back_jobs: Callable[[], None], on_unfit: Callable[[str], None]
    ) -> None:
        self._lease = lease
        self._give_back_jobs = give_back_jobs
        self._on_unfit = on_unfit
        self._since: float | None = None

    def check(self, *, is_waking: bool, is_idle: bool) -> bool:
        """Whether there is one. The first job of a worker that `is_waking` waits for no test."""
        max_age = math.inf if is_waking and self._since is None else CHECK_EVERY
        if not are_exhausted(max_age=max_age):
            self._since = None
            return False
        now = monotonic()
        if self._since is None:
            self._since = now
            log.error("the worker has run out of file descriptors, and claims no jobs meanwhile")
            self._give_back_jobs()
            # Files that jobs left open may be garbage already.
            gc.collect()
        # A running job may yet close what it has opened.
        if now - self._since > (IDLE_PATIENCE if is_idle else self._lease):
            self._on_unfit("it has run out of file descriptors, which a job may have leaked")
        return True
