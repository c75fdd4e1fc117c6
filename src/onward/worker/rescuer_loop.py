"""Looks for dead workers. Silence counts against one only while this worker could write."""

import logging
from dataclasses import replace

from onward.client.client import Client
from onward.clock import monotonic
from onward.errors import DatabaseUnavailable
from onward.maintenance.rescuer import Rescuer
from onward.worker.heartbeat import Heartbeat
from onward.worker.loop import Loop

log = logging.getLogger("onward.maintenance")


class RescuerLoop(Loop):
    role = "rescuer"

    def __init__(
        self, client: Client, instance_id: str, context: str, heartbeat: Heartbeat
    ) -> None:
        super().__init__(context)
        # No retries: it must learn of every outage, since others are not to blame for that time.
        self.retry_policy = replace(self.retry_policy, give_up_after=0)
        # If the boot waited for the database, live workers of the same name may be reconnecting.
        self._rescuer = Rescuer(client, None if heartbeat.waited_for_database else instance_id)
        self._heartbeat = heartbeat
        self._looked_at: float | None = None

    def expects_rescue(self) -> bool:
        return self._rescuer.expects_rescue

    def run_once(self) -> float:
        heartbeat, now = self._heartbeat, monotonic()
        since, self._looked_at = self._looked_at, None
        uninterrupted = (
            since is not None and now - since < 2 * heartbeat.tick + 1 and heartbeat.is_writing()
        )
        try:
            self._rescuer.look(
                heartbeat.id, now - since if since and uninterrupted else None, self.retry_policy
            )
            self._looked_at = now
        except DatabaseUnavailable as error:
            log.debug("could not watch the other workers: %s", error)
        return heartbeat.tick
