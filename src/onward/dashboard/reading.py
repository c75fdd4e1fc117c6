"""Draws pages on threads of their own, so that no request waits long for the database."""

from collections.abc import Callable, Hashable
from concurrent.futures import Future, wait
from contextvars import copy_context
from threading import Lock, Thread
from time import monotonic

from starlette.responses import Response

#: Seconds that a visit (a page load, unlike a refresh by the page's script) waits for its page,
#: and how many more if the database answers other reads.
VISIT_WAIT = 4.0
SLOW_VISIT_WAIT = 10.0
#: A refresh gets status 202 after this long, so that the script knows the server is up and the
#: database is slow. It then asks again.
REFRESH_WAIT = 1.0
#: After this long a read may be stuck on a dead connection, and the next refresh begins another.
STUCK_AFTER = 20.0
#: A read that is not asked for again this soon is forgotten, since its page would be old.
KEPT_FOR = 2.5


class _Read:
    def __init__(self, draw: Callable[[], Response]) -> None:
        self._future: Future[Response] = Future()
        self._stuck_at = self.usable_until = monotonic() + STUCK_AFTER
        # An executor's threads would keep the process from ending while the database hangs.
        arguments = self._run, draw
        Thread(target=copy_context().run, args=arguments, name="onward-page", daemon=True).start()

    def _run(self, draw: Callable[[], Response]) -> None:
        try:
            self._future.set_result(draw())
        except BaseException as error:
            self._future.set_exception(error)

    def result(self, seconds: float) -> Response | None:
        if wait([self._future], seconds).done:
            return self._future.result()
        self.usable_until = min(self._stuck_at, monotonic() + KEPT_FOR)
        return None


class Reads:
    """Each method gives None if the page is not ready in time. The read then goes on."""

    def __init__(self) -> None:
        self._unfinished: dict[Hashable, _Read] = {}
        self._lock = Lock()

    def visit(self, draw: Callable[[], Response], probe: Callable[[], Response]) -> Response | None:
        """`probe` is a small read, which tells a slow page from a silent database."""
        read = _Read(draw)
        if response := read.result(VISIT_WAIT / 2):
            return response
        probing = _Read(probe)
        if response := read.result(VISIT_WAIT / 2):
            return response
        answer = probing.result(0)
        return read.result(SLOW_VISIT_WAIT) if answer and answer.status_code == 200 else answer

    def refresh(self, key: Hashable, draw: Callable[[], Response]) -> Response | None:
        """Takes over the unfinished read with this key, so that an outage piles none up."""
        with self._lock:
            now = monotonic()
            self._unfinished = {
                name: read for name, read in self._unfinished.items() if read.usable_until > now
            }
            read = self._unfinished.pop(key, None) or _Read(draw)
        if (response := read.result(REFRESH_WAIT)) is None:
            with self._lock:
                self._unfinished[key] = read
        return response
