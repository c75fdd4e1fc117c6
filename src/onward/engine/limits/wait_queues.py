"""Where ready jobs wait for a key, out of the way of claims. The column `line` names the place.

A key has a wait queue for each queue, task and count, so that one which no worker serves holds up
no other. A job that is woken keeps its place, and claims see it again.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

import msgspec

from onward.database.sql import Probes, Sql
from onward.database.transaction import Transaction
from onward.engine.limits import fairness
from onward.engine.limits.candidates import COLUMNS, HEAD, Candidate, Position
from onward.engine.store.rows import NOT_WAITING
from onward.tasks import keys
from onward.tasks.call import Call, JobLimit

# Keys are printable, so all that begin with one key and the separator sort before BEYOND.
SEPARATOR, BEYOND = "\x1f", "\x20"
#: Workers of format 1 wake the jobs where SEPARATOR follows the key, so newer ones have another.
_NEWER_SEPARATOR = "\x1c"
#: Where ordered jobs wait. They are found by their key.
IN_ORDER = "ordered"
#: In characters. No index could hold every name that is longer.
LONGEST_NAME = 500

_HAS_OPTIONS = "fair_key <> '' OR secret_keys <> '' OR options IS NOT NULL OR expires IS NOT NULL"
#: The `line` and `woken_at` of a job that has left its wait queue. When it is next ready it counts
#: as woken, so that no claim passes it by and starts a younger job of its key.
NO_LINE = f"CASE WHEN {_HAS_OPTIONS} OR ordered_key IS NOT NULL THEN '{NOT_WAITING}' END"
WOKEN_AT = f"CASE WHEN {_HAS_OPTIONS} OR gates IS NOT NULL THEN 0 END"
LEAVE = f"line = {NO_LINE}, woken_at = {WOKEN_AT}"
#: The jobs that claims do not see.
WAITING = f"line > '{NOT_WAITING}' AND woken_at IS NULL"

HEADS = Probes(f"""
    SELECT {COLUMNS} FROM rows(:rows, name text, rank integer, first bigint) AS given
    each(job, SELECT * FROM onward_jobs
              WHERE line = given.name AND hint((-priority, id) >= (given.rank, given.first))
              ORDER BY -priority, id LIMIT :count)
""")
JOIN = Sql("""
    UPDATE onward_jobs SET line = given.line, woken_at = NULL
    FROM rows(:rows, id bigint, line text) AS given WHERE same_row(onward_jobs, given.id)
""")
WAKE = Sql("UPDATE onward_jobs SET woken_at = {now} WHERE id IN ids(:ids)")
_BY_TURNS = fairness.Index(f"line > '{NOT_WAITING}' AND fair_key <> ''", "line")


class WaitQueue(msgspec.Struct, array_like=True, gc=False):
    capacity: int
    #: No job in it is further ahead. This skips the entries that an old snapshot keeps alive.
    position: Position = HEAD
    #: The fair key of all its jobs, until they have several and take turns.
    fair_key: str = ""
    turns: dict[int, fairness.Turns] | None = None


def name(job: Candidate, limit: JobLimit) -> str:
    """The wait queue for a job that this limit stops."""
    is_hidden_from_format1 = job.line and SEPARATOR not in job.line
    is_newer = job.fair_key or job.ordered_key or is_hidden_from_format1
    separator = _NEWER_SEPARATOR if is_newer else SEPARATOR
    parts = limit.key, job.queue, job.task, str(limit.capacity), "fair" if job.fair_key else ""
    if len(line := separator.join(parts)) > LONGEST_NAME:
        return limit.key + separator + keys.digest(line)
    return line


def add(queues: dict[str, WaitQueue], line: str, job: Candidate, limit: JobLimit) -> None:
    """Note among a key's wait queues that the job is about to join this one."""
    position = job.rank, job.id
    queue = queues.setdefault(line, WaitQueue(limit.capacity, position, job.fair_key))
    queue.position = min(queue.position, position)
    if job.fair_key != queue.fair_key and queue.turns is None:
        queue.turns = {}


def heads(
    tx: Transaction, wanted: Mapping[str, tuple[WaitQueue, int]]
) -> dict[str, tuple[list[Candidate], bool]]:
    """Up to so many jobs from the head of each wait queue, in order, and whether it has more."""
    found = {}
    by_count = defaultdict(list)
    for line, (queue, count) in wanted.items():
        if queue.turns is None:
            by_count[count].append((line, *queue.position))
        else:
            jobs, rank = _BY_TURNS.read(tx, "", [line], queue.turns, count)
            found[line] = fairness.in_order(jobs, queue.turns)[0][:count], bool(jobs or rank)
    for count, rows in by_count.items():
        by_line = defaultdict(list)
        for row in sorted(tx.execute(HEADS, {"rows": rows, "count": count})):
            job = Candidate(*row)
            by_line[job.line].append(job)
        for line, *_ in rows:
            found[line] = (jobs := by_line[line]), len(jobs) == count
            if jobs:
                wanted[line][0].position = jobs[0].rank, jobs[0].id
    return found


def join(tx: Transaction, lines: Mapping[int, str]) -> None:
    if lines:
        tx.execute(JOIN, {"rows": list(lines.items())})


def wake(tx: Transaction, job_ids: Collection[int]) -> None:
    if job_ids:
        tx.execute(WAKE, {"ids": list(job_ids)})


def needs_format2(call: Call) -> bool:
    """Whether a worker of format 1 would run it wrongly."""
    return bool(
        call.fair_key or call.ordered_key or call.secret_keys or call.options or call.expires
    )


def for_new(calls: Sequence[Call]) -> list[str | None]:
    """The `line` of each new job. One that follows another with its ordered key waits at once."""
    lines: list[str | None] = []
    ordered_keys = set()
    for call in calls:
        is_ready = not (call.delay or call.run_at or call.after)
        if is_ready and call.ordered_key in ordered_keys:
            lines.append(IN_ORDER)
        else:
            lines.append(NOT_WAITING if needs_format2(call) else None)
        # A duplicate is not stored, so it would wake nobody.
        if call.ordered_key and not call.unique_key:
            ordered_keys.add(call.ordered_key)
    return lines
