"""Every worker watches the others, and counts only time in which it could write itself."""

import logging
import time
from dataclasses import replace

from onward.client.core import Client
from onward.errors import DatabaseUnavailable
from onward.maintenance.observer import Observer
from onward.worker.loop import Loop
from onward.worker.presence import Presence

log = logging.getLogger("onward.maintenance")


class Watch(Loop):
    role = "watch"

    def __init__(self, client: Client, instance_id: str, context: str, presence: Presence) -> None:
        super().__init__(context)
        # It must learn of every break, since time around one does not count against others.
        self.effort = replace(self.effort, give_up_after=0)
        # If the boot had to wait for the database, live namesakes are reconnecting as well.
        self._observer = Observer(client, None if presence.outwaited else instance_id)
        self._presence = presence
        self._looked_at: float | None = None

    def expects_rescue(self) -> bool:
        return self._observer.expects_rescue

    def turn(self) -> float:
        presence, now = self._presence, time.monotonic()
        since, self._looked_at = self._looked_at, None
        unbroken = (
            since is not None and now - since < 2 * presence.tick + 1 and presence.is_writing()
        )
        try:
            self._observer.look(
                presence.id, now - since if since and unbroken else None, self.effort
            )
            self._looked_at = now
        except DatabaseUnavailable as error:
            log.debug("could not watch the other workers: %s", error)
        return presence.tick
