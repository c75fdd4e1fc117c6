"""Waiting for a server's reply: telling a slow statement from a connection that has gone silent."""

from collections.abc import Callable

from onward.clock import monotonic
from onward.database.retry_policy import Abandoned, RetryPolicy

#: For what is sent outside a transaction.
BRIEF = RetryPolicy(silence=5.0)
#: How often a wait checks whether it should go on.
LOOK_EVERY = 0.05
#: After this long without a reply, the server is asked whether it is working on one.
ASK_AFTER = 5.0
#: If it says no, its reply may be on the way already, and gets this long to arrive.
LAST_CHANCE = 1.0

#: Asks the server on a second connection. It gives None if it cannot tell.
IsWorking = Callable[[], bool | None]


class Silence:
    """One wait for a reply."""

    def __init__(
        self,
        retry_policy: RetryPolicy,
        is_working: IsWorking | None,
        lost: Callable[[str], Exception],
    ) -> None:
        self._retry_policy, self._is_working, self._lost = retry_policy, is_working, lost
        self._heard_at = self._asked_at = monotonic()
        self._answer: bool | None = None

    def check(self) -> None:
        """Raise if the wait should end."""
        now = monotonic()
        if self._retry_policy.is_over():
            raise Abandoned
        if now - self._heard_at > self._retry_policy.silence or (
            self._answer is False and now - self._asked_at > LAST_CHANCE
        ):
            raise self._lost(f"no reply from the database for {now - self._heard_at:.0f} s")
        if self._is_working and now - self._asked_at > ASK_AFTER:
            self._answer, self._asked_at = self._is_working(), monotonic()
            if self._answer:
                self._heard_at = self._asked_at
