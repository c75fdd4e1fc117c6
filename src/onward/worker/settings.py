"""A worker's options."""

import os
from collections.abc import Iterable
from dataclasses import dataclass

from onward.errors import InvalidArgument
from onward.tasks import checks
from onward.tasks.checks import Duration

CONCURRENCY = 16
GRACE = 25.0
LEASE = 60.0
MAX_CONCURRENCY = 100_000


@dataclass(frozen=True)
class Settings:
    queues: list[str] | None
    concurrency: int
    instance_id: str
    grace: float
    burst: bool
    lease: float

    @classmethod
    def checked(
        cls,
        queues: str | Iterable[str] | None,
        concurrency: int,
        instance_id: str | None,
        grace: Duration,
        burst: bool,
        lease: Duration,
    ) -> "Settings":
        instance_id = (
            instance_id
            or os.environ.get("ONWARD_INSTANCE_ID")
            or os.environ.get("DYNO")
            or os.uname().nodename
        )
        if checks.seconds(lease, "lease") < 1:
            raise InvalidArgument(f"lease must be at least 1 second, not {lease!r}")
        return cls(
            None if queues is None else queue_names(queues),
            checks.integer(concurrency, "concurrency", least=1, most=MAX_CONCURRENCY),
            checks.name(str(instance_id).strip(), "the instance id"),
            checks.seconds(grace, "grace"),
            bool(burst),
            checks.seconds(lease, "lease"),
        )


def queue_names(given: str | Iterable[str]) -> list[str]:
    if not isinstance(given, Iterable):
        raise InvalidArgument(f"queues takes names, as in 'mail,default', not {given!r}")
    lists = [given] if isinstance(given, str) else given
    names = [name.strip() for text in lists for name in str(text).split(",") if name.strip()]
    if not names:
        raise InvalidArgument("queues names no queue; leave it out to serve them all")
    return list(dict.fromkeys(map(checks.queue_name, names)))
