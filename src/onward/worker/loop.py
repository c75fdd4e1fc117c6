"""A worker's background thread: it keeps going, whatever an iteration raises."""

import logging
import math
import threading
from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import replace

from onward.database.notifier import Wakeup
from onward.database.retry_policy import Abandoned, RetryPolicy
from onward.errors import DatabaseError, DatabaseUnavailable

log = logging.getLogger("onward.worker")

PAUSE_AFTER_ERROR = 1.0
LONGEST_SLEEP = 60.0
_WORKER = RetryPolicy(give_up_after=math.inf, silence=15.0, repeatable=True, background=True)


class Loop(ABC):
    role: str

    def __init__(self, context: str) -> None:
        self.stopped = threading.Event()
        self.retry_policy = replace(_WORKER, context=context, called_off=self.stopped)
        self._wakeup = Wakeup()
        self._thread = threading.Thread(target=self._run, name=f"onward-{self.role}", daemon=True)

    @abstractmethod
    def run_once(self) -> float:
        """Do what is due, and return the seconds to wait unless woken."""

    def on_exit(self) -> None:  # noqa: B027
        """Called on the loop's thread after its last iteration."""

    def start(self) -> None:
        self._thread.start()

    def wake(self) -> None:
        self._wakeup.ring()

    def stop(self) -> None:
        self.stopped.set()
        self._wakeup.ring()

    def join(self, timeout: float) -> None:
        if self._thread.is_alive():
            self._thread.join(timeout)

    def _run(self) -> None:
        while True:
            self._wakeup.clear()
            if self.stopped.is_set():
                return self.on_exit()
            if (wait := self.try_once()) > 0:
                self._wakeup.wait(min(wait, LONGEST_SLEEP))

    def try_once(self) -> float:
        try:
            return self.run_once()
        except BaseException as error:
            if not (self.stopped.is_set() and isinstance(error, Abandoned | DatabaseUnavailable)):
                # The database's own complaint, such as a full disk, says all there is to say.
                details = None if isinstance(error, DatabaseError) else error
                # Whatever failed, such as memory, may fail the logging too.
                with suppress(Exception):
                    log.error("the %s failed, and goes on: %s", self.role, error, exc_info=details)
            self.stopped.wait(PAUSE_AFTER_ERROR)
            return 0
