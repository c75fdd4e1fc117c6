"""Unique and debounce keys that were stored in format 1, where a written key had no scope.

They are not rewritten: no migration can know which group a key will be given, and processes of
the older release go on storing them during a deploy. Instead a call that should meet such a job
takes the job's spelling of the key, and the unique indexes do the rest. A key with no scope meets
the same key of its own task, and of any group.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from weakref import WeakKeyDictionary

from msgspec.structs import replace

from onward.database.dialect import Dialect
from onward.database.sql import Sql
from onward.database.transaction import Transaction
from onward.engine.limits.wait_queues import BEYOND, SEPARATOR
from onward.tasks import keys
from onward.tasks.call import Call, with_debounce_key

OLDEST_JOBS = Sql("SELECT min(oldest_jobs) FROM onward_format")
FINISHED_KEYS = Sql("""
    SELECT id, task, unique_key FROM onward_history WHERE id IN ids(:ids) AND unique_key IS NOT NULL
""")
SET_FINISHED_KEY = Sql("UPDATE onward_history SET unique_key = :key WHERE id = :id")


def _in_any_scope(column: str) -> Sql:
    return Sql(f"""
        SELECT held.{column}, held.task FROM rows(:keys, key text) AS given
        each(held, SELECT {column}, task FROM onward_jobs
                   WHERE {column} >= given.key AND {column} < concat(given.key, '{BEYOND}'))
    """)


HELD_UNIQUE_KEYS = _in_any_scope("unique_key")
HELD_DEBOUNCE_KEYS = _in_any_scope("debounce_key")

_upgraded: WeakKeyDictionary[Dialect, bool] = WeakKeyDictionary()


def respell(tx: Transaction, calls: Sequence[Call]) -> Sequence[Call]:
    """The calls, each with the key of the unfinished job that it should meet, if there is one."""
    if not any(call.unique_key or call.debounce_key for call in calls) or not is_upgraded(tx):
        return calls
    unique = _spellings(tx, HELD_UNIQUE_KEYS, {(it.task, it.unique_key) for it in calls})
    debounce = _spellings(tx, HELD_DEBOUNCE_KEYS, {(it.task, it.debounce_key) for it in calls})
    respelled = list(calls)
    for index, call in enumerate(calls):
        if key := unique.get((call.task, call.unique_key)):
            respelled[index] = replace(call, unique_key=key)
        elif key := debounce.get((call.task, call.debounce_key)):
            respelled[index] = with_debounce_key(call, key)
    return respelled


def respell_finished(tx: Transaction, job_ids: Collection[int]) -> None:
    """The same for finished jobs that are about to be retried."""
    if is_upgraded(tx):
        jobs = tx.execute(FINISHED_KEYS, {"ids": list(job_ids)})
        spellings = _spellings(tx, HELD_UNIQUE_KEYS, {(task, key) for _, task, key in jobs})
        for job_id, task, key in jobs:
            if (task, key) in spellings:
                tx.execute(SET_FINISHED_KEY, {"id": job_id, "key": spellings[task, key]})


def is_upgraded(tx: Transaction) -> bool:
    # Read once, so that a database which never held format-1 jobs pays nothing.
    if tx.dialect not in _upgraded:
        _upgraded[tx.dialect] = tx.column(OLDEST_JOBS) == [1]
    return _upgraded[tx.dialect]


def _spellings(
    tx: Transaction, statement: Sql, wanted: set[tuple[str, str | None]]
) -> dict[tuple[str, str | None], str]:
    """For each task and key that meets a job under another spelling, that spelling."""
    written = {keys.written(key) for _, key in wanted if key}
    held = defaultdict(list)
    for key, task in tx.execute(statement, {"keys": list(written)}) if written else []:
        held[keys.written(key).partition(SEPARATOR)[0]].append((key, task))

    spellings: dict[tuple[str, str | None], str] = {}
    for task, key in wanted:
        if key is None or not (others := held.get(keys.written(key))):
            continue
        waiting = {other: its_task for other, its_task in others if SEPARATOR not in other}
        # A debounced job that has started has its id appended, and the call becomes its successor.
        started = {other.partition(SEPARATOR)[0]: its_task for other, its_task in others}
        holders = started | waiting
        met = [other for other in holders if _meet(key, task, other, holders[other])]
        if met and (best := max(met, key=lambda it: (it in waiting, it == key))) != key:
            spellings[task, key] = best
    return spellings


def _meet(key: str, task: str, other: str, other_task: str) -> bool:
    """Whether two keys that were written alike count as the same."""
    both_have_scopes = keys.written(key) not in (key, other)
    if both_have_scopes:
        return key == other
    return task == other_task or keys.has_group(key) or keys.has_group(other)
