"""The maintenance that every worker takes part in, each kind on a thread of its own."""

import logging
import time
from collections.abc import Iterator

from onward.client.core import Client
from onward.database.effort import Abandoned
from onward.database.signals import MISSED
from onward.errors import DatabaseError
from onward.jobs import messages
from onward.maintenance import leader
from onward.maintenance.duties import Duties, Mandate, Policy, Sweep, reason
from onward.maintenance.ticks import Ticker
from onward.worker.loop import Loop
from onward.worker.presence import Presence

log = logging.getLogger("onward.maintenance")

SCHEDULES_POLL = 5.0
#: The leader rests this many times as long as it has worked, to leave the database to jobs.
REST = 1.0


class Clock(Loop):
    role = "clock"

    def __init__(self, client: Client, context: str) -> None:
        super().__init__(context)
        self._ticker = Ticker(client)

    def hear(self, message: str) -> None:
        if message in (messages.SCHEDULES, MISSED):
            self.wake()

    def turn(self) -> float:
        return min(self._ticker.tick(self.effort), SCHEDULES_POLL)


class Leadership(Loop):
    role = "leader"

    def __init__(self, client: Client, policy: Policy, context: str, presence: Presence) -> None:
        super().__init__(context)
        self._client = client
        self._policy = policy
        self._presence = presence
        self._mandate = Mandate(self.stopped)
        self._duties = Duties(client, policy, self._mandate, Sweep())
        self._under_way: list[Iterator[None]] = []
        self._next_pass_at = 0.0

    def turn(self) -> float:
        mandate = self._mandate
        had_term = mandate.term is not None
        mandate.term = leader.seek_office(
            self._client.database, self._presence.id, mandate.term, self.effort
        )
        if mandate.term is None:
            self._under_way.clear()
            return min(leader.RENEW_EVERY, self._policy.interval)
        if not had_term:
            log.debug(
                "worker %d leads maintenance, in term %d", self._presence.id, mandate.term.number
            )
        began = time.monotonic()
        if not self._under_way and began >= self._next_pass_at:
            self._under_way = self._duties.all()
            self._next_pass_at = began + self._policy.interval
        if not self._under_way:
            return min(mandate.term.began + leader.RENEW_EVERY, self._next_pass_at) - began
        self._take_a_step()
        return min((time.monotonic() - began) * REST, leader.RENEW_EVERY)

    def _take_a_step(self) -> None:
        duty = self._under_way.pop(0)
        try:
            next(duty)
            self._under_way.append(duty)
        except StopIteration:
            pass
        except (Abandoned, DatabaseError) as error:
            if not self.stopped.is_set():
                log.warning("a maintenance transaction was rolled back: %s", reason(error))
        except Exception:
            log.exception("a maintenance transaction was rolled back")
