"""Limits and rates beside processes of format 1, and taking over from them.

Their workers keep no counts. Under one lock they count the running jobs, and the starts that
`onward_openings` lists. While one is registered, or that table has rows, every admission takes the
same lock, corrects the counts, and looks at every wait queue. Once the workers have gone, it moves
what is left to the new tables.
"""

from collections import Counter

from onward.database.sql import Sql
from onward.database.transaction import Transaction
from onward.engine import format1_keys
from onward.engine.limits import permits, recount
from onward.engine.limits.candidates import Candidate, needs
from onward.engine.limits.rates import START_ALLOWANCE, Window
from onward.engine.limits.wait_queues import IN_ORDER, NO_LINE, SEPARATOR, WaitQueue
from onward.engine.store.rows import NOT_WAITING
from onward.tasks.call import ORDERED_LIMIT, RATE, read_limits

STATE = Sql("""
    SELECT EXISTS (SELECT 1 FROM onward_workers WHERE format = 1),
           EXISTS (SELECT 1 FROM onward_openings)
""")
# A row that is never due. It keeps `is_active` true until an admission has caught up once more.
_INSERT_REMINDER = "INSERT INTO onward_openings (gate, places, opens_at) SELECT '-', 0, 1e10"
KEEP_ACTIVE = Sql(f"""
    {_INSERT_REMINDER} WHERE NOT EXISTS (SELECT 1 FROM onward_openings WHERE gate = '-')
""")
CATCH_UP_IF_FIRST = Sql(f"""
    {_INSERT_REMINDER} FROM onward_jobs
    WHERE id IN ids(:ids) AND NOT light AND coalesce(line, '') = '' LIMIT 1
""")
_STARTS = f"FROM onward_openings WHERE gate LIKE '{RATE}%' AND places > 0 AND NOT copied"
COUNT_STARTS = Sql(f"SELECT gate, sum(places) {_STARTS} AND opens_at > {{now}} GROUP BY gate")
READ_STARTS = Sql(f"SELECT gate, places, opens_at {_STARTS}")
STORE_STARTS = Sql("""
    INSERT INTO onward_releases (permits, due_at)
    SELECT * FROM rows(:rows, permits text, due_at double precision) AS given
""")
EMPTY = Sql("DELETE FROM onward_openings")
COPY_STARTS = Sql("""
    INSERT INTO onward_openings (gate, places, opens_at, copied)
    SELECT gate, places, {now} + wait, true
    FROM rows(:rows, gate text, places integer, wait double precision) AS given
""")
_DISTINCT = """
    WITH RECURSIVE found (name, limits) AS (
        SELECT '{after}' {{bytewise}}, ''
        UNION ALL
        SELECT job.{column}, job.gates FROM found
        each(job, SELECT * FROM onward_jobs WHERE {column} > name ORDER BY {column} LIMIT 1)
    )
    SELECT name, limits FROM found WHERE limits <> ''
"""
WAIT_QUEUES = Sql(_DISTINCT.format(column="line", after=NOT_WAITING))
ORDERED_KEYS = Sql(_DISTINCT.format(column="ordered_key", after=""))
SHOW_WOKEN = Sql(f"UPDATE onward_jobs SET line = {NO_LINE} WHERE id IN ids(:ids)")
_SET_ORDERED_KEY = f"""
    UPDATE onward_jobs SET ordered_key = :key, line = '{NOT_WAITING}', woken_at = 0
    WHERE at_rows(SELECT {{row_id}} FROM onward_jobs WHERE %s {{skip_locked}})
"""
ORDER_JOB = Sql(_SET_ORDERED_KEY % "id = :id")
ORDER_WAIT_QUEUE = Sql(_SET_ORDERED_KEY % "line = :line")


def is_active(tx: Transaction) -> bool:
    return format1_keys.is_upgraded(tx) and any(tx.execute(STATE)[0])


def starts(tx: Transaction) -> dict[str, int]:
    """The permits that workers of format 1 have in use at each rate."""
    return dict(tx.execute(COUNT_STARTS))


def catch_up(tx: Transaction, counts: permits.Counts, *, thorough: bool) -> Counter[str]:
    """Returns the release that corrects the counts for the jobs that format 1 started or ended."""
    tx.dialect.exclude(tx, recount.LOCK, briefly=not tx.context.hooks.wraps("claim"))
    [(has_workers, _)] = tx.execute(STATE)
    released = recount.surplus(tx, with_rates=True)
    if has_workers:
        tx.execute(KEEP_ACTIVE)
        released.subtract(starts(tx))
    else:
        moved = [({key: count}, due_at) for key, count, due_at in tx.execute(READ_STARTS)]
        tx.execute(STORE_STARTS, {"rows": moved})
        tx.execute(EMPTY)
        for taken, _ in moved:
            released.subtract(taken)
    if thorough or not has_workers:
        released.update(dict.fromkeys(tx.column(ORDERED_KEYS), 0))

    lines = [(line, text) for line, text in tx.execute(WAIT_QUEUES) if line != IN_ORDER]
    keys = [key for _, text in lines for key in needs(text).keys]
    released.update(dict.fromkeys(keys, 0))
    counts.lock(released)
    for line, text in lines:
        if SEPARATOR in line and line.startswith(ORDERED_LIMIT):
            tx.execute(ORDER_WAIT_QUEUE, {"line": line, "key": needs(text).ordered_key})
        elif SEPARATOR in line:
            _add_wait_queue(counts, line, text)
    return released


def _add_wait_queue(counts: permits.Counts, line: str, text: str) -> None:
    key = line.partition(SEPARATOR)[0]
    capacity = next((it.capacity for it in read_limits(text) if it.key == key), 1)
    if key in counts.used:
        counts.wait_queues.setdefault(key, {})[line] = WaitQueue(max(capacity, 1))


def find_wait_queues(tx: Transaction, counts: permits.Counts, jobs: list[Candidate]) -> None:
    """A producer of format 1 puts the later jobs of one call straight into a wait queue."""
    for job in jobs:
        # Format 1 marks no job with limits as light, so a light one is not from there.
        if job.limits and not job.light and job.line is None and format1_keys.is_upgraded(tx):
            wanted = needs(job.limits)
            for limit in [wanted.combined] if wanted.combined else wanted.limits:
                line = SEPARATOR.join((limit.key, job.queue, job.task))
                _add_wait_queue(counts, line, job.limits)


def before_cancelling(tx: Transaction, job_ids: list[int]) -> None:
    """Have the next admission catch up, if format 1 may have enqueued one of these limited jobs.

    `find_wait_queues` needs the first job of such a call to find the later ones.
    """
    if job_ids and format1_keys.is_upgraded(tx):
        tx.execute(CATCH_UP_IF_FIRST, {"ids": job_ids})


def restore_ordered_key(tx: Transaction, job: Candidate) -> None:
    """Format 1 stores a schedule's job, a callback or a retry without its `ordered_key`."""
    tx.execute(ORDER_JOB, {"id": job.id, "key": needs(job.limits).ordered_key})


def tell_workers(tx: Transaction, woken: list[int], windows: list[Window]) -> None:
    """Let those of format 1 see the woken jobs that they can run, and the starts at rates."""
    [(has_workers, _)] = tx.execute(STATE)
    if has_workers:
        tx.execute(SHOW_WOKEN, {"ids": woken})
        rows = [
            (key, count, window.per + START_ALLOWANCE)
            for window in windows
            for key, count in window.permits.items()
        ]
        tx.execute(COPY_STARTS, {"rows": rows})
