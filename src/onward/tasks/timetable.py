"""When a schedule is next due."""

import math
from datetime import datetime
from zoneinfo import ZoneInfo, available_timezones

import msgspec
from cronsim import CronSim, CronSimError

from onward.errors import ConfigurationError
from onward.tasks import checks
from onward.tasks.checks import Duration

SHORTEST_INTERVAL = 0.01
_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_ANY_TIME = 1_700_000_000.0


class Timetable(msgspec.Struct, frozen=True):
    cron: str | None
    every: float | None
    tz: str

    @classmethod
    def checked(cls, cron: str | None, every: Duration | None, tz: str | ZoneInfo) -> "Timetable":
        if (cron is None) == (every is None):
            raise ConfigurationError("a schedule takes either cron= or every=")
        zone = _zone_name(str(tz).strip())
        if every is not None:
            interval = checks.seconds(every, "every", positive=True)
            if interval < SHORTEST_INTERVAL:
                raise ConfigurationError(f"every= must be at least {SHORTEST_INTERVAL} seconds")
            return cls(None, interval, zone)
        expression = " ".join(str(cron).split())
        timetable = cls(_NICKNAMES.get(expression.lower(), expression), None, zone)
        try:
            timetable.next_after(_ANY_TIME)
        except CronSimError as error:
            raise ConfigurationError(f"the cron expression {cron!r} is wrong: {error}") from None
        return timetable

    def next_after(self, after: float, previous: float | None = None) -> float:
        """The first tick later than `after`. An interval keeps the beat of `previous`."""
        if self.every is not None:
            beat = after if previous is None else previous
            return beat + (math.floor((after - beat) / self.every) + 1) * self.every
        for tick in CronSim(str(self.cron), datetime.fromtimestamp(after, ZoneInfo(self.tz))):
            # Started inside the repeated autumn hour, cronsim yields times that have passed.
            if tick.timestamp() > after:
                return tick.timestamp()
        raise ConfigurationError(f"the cron expression {self.cron!r} never comes due")


def _zone_name(given: str) -> str:
    try:
        return ZoneInfo(given).key
    except (KeyError, ValueError, OSError):
        for name in available_timezones():
            if name.lower() == given.lower().replace(" ", "_"):
                return name
    raise ConfigurationError(f"no time zone is named {given!r}; use a name like 'Europe/Berlin'")
