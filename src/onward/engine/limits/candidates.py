"""A ready job as admission sees it, and the keys that it needs in order to start."""

from functools import lru_cache
from typing import NamedTuple

import msgspec

from onward.tasks import keys
from onward.tasks.call import ORDERED_LIMIT, JobLimit, read_limits

#: A position in a queue: the negated priority and the id.
Position = tuple[int, int]
HEAD: Position = (-(2**31), 0)


class Needs(NamedTuple):
    #: Its limits and rates, and its ordered key.
    limits: list[JobLimit]
    ordered_key: str | None
    #: A key shared by all jobs with the same several limits. It counts no permits. Only the first
    #: of those jobs waits at a full limit, and the rest wait at this key, so that they need not all
    #: move whenever another of their limits is the full one.
    combined: JobLimit | None
    #: The keys of all these.
    keys: list[str]


@lru_cache(maxsize=16_384)
def needs(text: str | None) -> Needs:
    given = read_limits(text or "[]")
    limits = [it for it in given if not it.key.startswith(ORDERED_LIMIT)]
    ordered_key = next((it.key for it in given if it.key.startswith(ORDERED_LIMIT)), None)
    if not text or len(limits) < 2:
        return Needs(limits, ordered_key, None, [it.key for it in given])
    combined = JobLimit(f"kin:{keys.digest(text)[:32]}", min(it.capacity for it in limits))
    return Needs(limits, ordered_key, combined, [it.key for it in [*given, combined]])


class Candidate(msgspec.Struct, gc=False, eq=False):
    #: The negated priority.
    rank: int
    id: int
    #: Followed by the secret keys that it needs. A worker without them passes over such jobs just
    #: as it does over those of an unknown task.
    task: str
    limits: str | None
    fair_key: str
    weight: float | None
    light: bool
    #: Its wait queue, and when it was woken there.
    line: str | None
    woken_at: float | None
    ordered_key: str | None
    queue: str


#: A Candidate's task, as the index of woken jobs has it.
TASK = "concat(task, secret_keys)"
#: A Candidate's columns, of a row that is called `job`.
COLUMNS = """
    0 - job.priority, job.id, concat(job.task, job.secret_keys), job.gates, job.fair_key,
    job.weight, job.light, job.line, job.woken_at, job.ordered_key, job.queue
"""
