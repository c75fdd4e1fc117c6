"""Keeps an app's schedules stored, and ticks those that are due."""

import logging
import math
import time
from functools import partial

from onward.client.core import Client
from onward.database.effort import Effort
from onward.errors import DatabaseUnavailable
from onward.jobs import schedules
from onward.jobs.schedules import Plan

log = logging.getLogger("onward.maintenance")

RETRY_AFTER = 1.0
HELD_WAIT = 0.005


class Ticker:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._declared: dict[str, Plan] = {}
        self._declare_at = 0.0

    def tick(self, effort: Effort) -> float:
        """Returns the seconds until it is worth calling again."""
        database = self._client.database
        plans = dict(self._client.schedules)
        is_news = plans != self._declared
        if plans and (is_news or time.monotonic() >= self._declare_at):
            declare = partial(schedules.declare, plans=plans, booting=is_news)
            database.run("store schedules", declare, effort=effort)
            self._declared = plans
            self._declare_at = time.monotonic() + schedules.DECLARE_EVERY

        wait = math.inf
        upcoming = partial(schedules.upcoming, declared=plans)
        for name, left in database.read("read schedules", upcoming, effort):
            wait = min(wait, left if left > 0 else self._tick(name, effort))
        return wait

    def _tick(self, name: str, effort: Effort) -> float:
        try:
            self._client.database.run("tick", partial(schedules.tick, name=name), effort=effort)
        except DatabaseUnavailable:
            raise
        except Exception:
            log.exception("the schedule %r could not store its job, and will try again", name)
            return RETRY_AFTER
        return HELD_WAIT
