"""`app.maintain()`: one pass of every duty, now."""

import threading

from onward.client.core import Client
from onward.database.effort import REPEATABLE, Abandoned
from onward.errors import DatabaseUnavailable
from onward.jobs import due, gates
from onward.maintenance import leader
from onward.maintenance.duties import Duties, Policy
from onward.maintenance.observer import Observer
from onward.maintenance.ticks import Ticker


class Maintainer:
    def __init__(self, client: Client, policy: Policy) -> None:
        self._client = client
        self._ticker = Ticker(client)
        self._duties = Duties(client, policy, threading.Event())

    def maintain(self) -> None:
        database = self._client.database
        # One look cannot time a silence, so it rescues only from workers that are certainly dead.
        Observer(self._client, None).look(0, None, REPEATABLE)
        self._ticker.tick(REPEATABLE)
        while database.run("promote due jobs", due.promote, effort=REPEATABLE):
            pass
        database.run("open gates", gates.call_next_in_line, effort=REPEATABLE)
        errors: list[Exception] = []
        for duty in self._duties.all():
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
