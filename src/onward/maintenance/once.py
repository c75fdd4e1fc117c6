"""`app.maintain()`: one pass of every duty, now."""

import threading

from onward.client.core import Client
from onward.database import bridge
from onward.database.effort import REPEATABLE, Abandoned
from onward.errors import DatabaseUnavailable
from onward.jobs import due, gates
from onward.maintenance import leader
from onward.maintenance.duties import Duties, Mandate, Policy, Sweep
from onward.maintenance.observer import Observer
from onward.maintenance.ticks import Ticker


class Maintainer:
    def __init__(self, client: Client, policy: Policy) -> None:
        self._client = client
        self._ticker = Ticker(client)
        self._policy = policy
        self._sweep = Sweep()

    def maintain(self) -> None:
        called_off = threading.Event()
        try:
            bridge.off_loop(self._pass, Mandate(called_off))
        finally:
            # A cancelled caller leaves the pass on its thread, where this ends it.
            called_off.set()

    def _pass(self, mandate: Mandate) -> None:
        database = self._client.database
        # One look cannot time a silence, so it rescues only from workers that are certainly dead.
        Observer(self._client, None).look(0, None, REPEATABLE)
        self._ticker.tick(REPEATABLE)
        while database.run("promote due jobs", due.promote, effort=REPEATABLE):
            pass
        database.run("open gates", gates.call_next_in_line, effort=REPEATABLE)
        errors: list[Exception] = []
        for duty in Duties(self._client, self._policy, mandate, self._sweep).all():
            try:
                for _ in duty:
                    pass
            except Abandoned:
                errors.append(
                    DatabaseUnavailable(
                        f"a maintenance transaction passed its deadline of "
                        f"{leader.TRANSACTION_DEADLINE:g} s and was rolled back"
                    )
                )
            except Exception as error:
                errors.append(error)
        if errors:
            raise errors[0]
