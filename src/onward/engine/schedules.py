"""Schedules. A tick stores its job and advances its schedule in one commit, so it happens once.

A schedule that is declared in code is ticked only by workers whose code declares it, and those
keep its `declared_at` fresh. One that was added at run time is ticked by any worker.
"""

from collections.abc import Collection

import msgspec
from msgspec.structs import replace

from onward.database.sql import Row, Sql
from onward.database.transaction import Transaction
from onward.engine.lifecycle import submit
from onward.engine.store import live_jobs, wakeups
from onward.errors import InvalidState, ScheduleNotFound
from onward.records import JobRecord
from onward.tasks.call import Call, as_text
from onward.tasks.codec.keyring import Keyring
from onward.tasks.timetable import Timetable

DECLARE_EVERY = 20.0
#: If a declaration has not been renewed for this long, no running worker has it in its code.
DECLARATION_LAPSES = 60.0
#: Long enough that downtime does not lose a schedule's pause or its missed tick.
FORGET_AFTER = 30 * 86400.0
#: How long a tick waits for a transaction that holds its job's key.
KEY_WAIT = 0.05
_MOMENT = 0.001


class Plan(msgspec.Struct, frozen=True):
    call: Call
    timetable: Timetable
    skip_if_running: bool

    def same_as(self, other: "Plan", keyring: Keyring) -> bool:
        """A secret looks different each time that it is encrypted."""
        call = replace(other.call, payload=self.call.payload, secret_keys=self.call.secret_keys)
        is_alike = self == replace(other, call=call)
        return is_alike and keyring.same(self.call.payload, other.call.payload)


class ScheduleRecord(msgspec.Struct, frozen=True):
    name: str
    plan: Plan
    next_at: float
    #: When it last stored a job.
    last_at: float | None
    last_job_id: int | None
    declared_at: float | None
    paused: bool
    now: float
    skipped: int = 0
    skipped_at: float | None = None

    @property
    def lapsed(self) -> bool:
        return self.declared_at is not None and self.now - self.declared_at > DECLARATION_LAPSES


_SELECT = """
    SELECT name, definition, next_at, last_at, last_job_id, declared_at, paused, {now}, skipped,
           skipped_at
    FROM onward_schedules
"""
_TICKED_HERE = "NOT paused AND (declared_at IS NULL OR name IN texts(:declared))"
LIST = Sql(_SELECT + "ORDER BY name")
LOCK = Sql(_SELECT + "WHERE name = :name {lock}")
LOCK_IF_FREE = Sql(_SELECT + "WHERE name = :name {skip_locked}")
_TIME_LEFT = f"SELECT name, next_at - {{now}} AS seconds FROM onward_schedules WHERE {_TICKED_HERE}"
UPCOMING = Sql(f"""
    {_TIME_LEFT} AND next_at <= {{now}}
    UNION ALL
    SELECT * FROM ({_TIME_LEFT} AND next_at > {{now}} ORDER BY next_at LIMIT 1) AS following
    ORDER BY seconds
""")
STORE = Sql("""
    INSERT INTO onward_schedules (name, definition, next_at, declared_at)
    VALUES (:name, :definition, :next_at, :declared_at)
    ON CONFLICT (name) DO UPDATE
    SET definition = excluded.definition, next_at = excluded.next_at,
        declared_at = excluded.declared_at
""")
_NOTE = "UPDATE onward_schedules SET next_at = :next_at, last_job_id = :job, %s WHERE name = :name"
NOTE_RUN = Sql(_NOTE % "last_at = :at, skipped = 0, skipped_at = NULL")
NOTE_SKIP = Sql(_NOTE % "skipped = skipped + 1, skipped_at = :at")
SET_PAUSED = Sql("UPDATE onward_schedules SET paused = :paused, next_at = :next WHERE name = :name")
REMOVE = Sql("DELETE FROM onward_schedules WHERE name = :name")
FORGET = Sql("DELETE FROM onward_schedules WHERE declared_at < {now} - :age")


def _record(row: Row) -> ScheduleRecord:
    name, definition, next_at, last_at, last_job_id, declared_at, paused, *rest = row
    plan = msgspec.json.decode(definition, type=Plan)
    return ScheduleRecord(
        name, plan, next_at, last_at, last_job_id, declared_at, bool(paused), *rest
    )


def list_all(tx: Transaction) -> list[ScheduleRecord]:
    return list(map(_record, tx.execute(LIST)))


def _find(tx: Transaction, name: str, statement: Sql = LOCK) -> ScheduleRecord | None:
    return next(map(_record, tx.execute(statement, {"name": name})), None)


def lock(tx: Transaction, name: str) -> ScheduleRecord:
    schedule = _find(tx, name)
    if schedule is None:
        raise not_found(name)
    return schedule


def not_found(name: str) -> ScheduleNotFound:
    return ScheduleNotFound(f"there is no schedule named {name!r}")


def _store(
    tx: Transaction, name: str, plan: Plan, stored: ScheduleRecord | None, declared_at: float | None
) -> None:
    now = tx.now()
    if stored is not None and stored.plan.timetable == plan.timetable:
        next_at = stored.next_at
    else:
        # If a tick was missed, count from then, so that the new timetable decides if one is due.
        since = now if stored is None else min(now, stored.next_at - _MOMENT)
        next_at = plan.timetable.next_after(since)
    tx.execute(
        STORE,
        {
            "name": name,
            "definition": as_text(plan),
            "next_at": next_at,
            "declared_at": declared_at,
        },
    )
    if stored is None or not plan.same_as(stored.plan, tx.context.keyring):
        tx.signal(wakeups.SCHEDULES)


def declare(tx: Transaction, plans: dict[str, Plan], *, booting: bool) -> None:
    """Where workers' code differs, as in a deploy, the last to boot wins for as long as it runs."""
    tx.dialect.exclude(tx, "schedules", briefly=True)
    now, keyring = tx.now(), tx.context.keyring
    for name, plan in sorted(plans.items()):
        stored = _find(tx, name)
        if booting or stored is None or stored.lapsed or plan.same_as(stored.plan, keyring):
            _store(tx, name, plan, stored, declared_at=now)


def store_if_absent(tx: Transaction, name: str, plan: Plan) -> None:
    """Store a declared schedule, without saying that a worker runs it."""
    tx.dialect.exclude(tx, "schedules")
    if _find(tx, name) is None:
        _store(tx, name, plan, None, declared_at=tx.now() - DECLARATION_LAPSES - _MOMENT)


def add(tx: Transaction, name: str, plan: Plan) -> ScheduleRecord:
    tx.dialect.exclude(tx, "schedules")
    stored = _find(tx, name)
    _refuse_if_declared(stored)
    _store(tx, name, plan, stored, declared_at=None)
    return lock(tx, name)


def remove(tx: Transaction, name: str) -> None:
    _refuse_if_declared(lock(tx, name))
    tx.execute(REMOVE, {"name": name})


def _refuse_if_declared(schedule: ScheduleRecord | None) -> None:
    if schedule and schedule.declared_at is not None and not schedule.lapsed:
        raise InvalidState(
            f"the schedule {schedule.name!r} is declared in the code of a running worker, which "
            "would put it back; change it there, or pause it"
        )


def set_paused(tx: Transaction, name: str, paused: bool) -> ScheduleRecord:
    schedule = lock(tx, name)
    next_at = schedule.next_at
    if schedule.paused and next_at <= schedule.now:
        # Unlike ticks missed in downtime, those that fell in a pause are not made up.
        next_at = schedule.plan.timetable.next_after(schedule.now, next_at)
    tx.execute(SET_PAUSED, {"name": name, "paused": paused, "next": next_at})
    tx.signal(wakeups.SCHEDULES)
    return lock(tx, name)


def upcoming(tx: Transaction, declared: Collection[str]) -> list[tuple[str, float]]:
    """The schedules that are due for a worker and the one that follows, with the seconds left."""
    return tx.execute(UPCOMING, {"declared": list(declared)})


def tick(tx: Transaction, name: str) -> bool:
    """Store one job if the schedule is due, however many ticks were missed.

    False if another transaction holds the schedule, or it is gone.
    """
    schedule = _find(tx, name, LOCK_IF_FREE)
    if schedule is None or schedule.paused or schedule.next_at > schedule.now:
        return schedule is not None
    plan, job_id, has_run = schedule.plan, schedule.last_job_id, False
    if not _would_overlap(tx, schedule):
        if plan.call.unique_key or plan.call.debounce_key:
            # An insert has no NOWAIT, and the open transaction that holds the key may last.
            tx.dialect.limit_lock_waits(tx, KEY_WAIT)
        [job] = submit.submit(tx, [plan.call], tick=schedule.next_at)
        job_id, has_run = job.id, not job.duplicate
    next_at = plan.timetable.next_after(schedule.now, schedule.next_at)
    noted = {"name": name, "next_at": next_at, "at": schedule.next_at, "job": job_id}
    tx.execute(NOTE_RUN if has_run else NOTE_SKIP, noted)
    return True


def _would_overlap(tx: Transaction, schedule: ScheduleRecord) -> bool:
    job_id = schedule.last_job_id
    return bool(schedule.plan.skip_if_running and job_id and live_jobs.claims(tx, [job_id]))


def run_now(tx: Transaction, name: str) -> JobRecord:
    """Store its job apart from the timetable, which goes on as it was."""
    schedule = lock(tx, name)
    if _would_overlap(tx, schedule):
        raise InvalidState(
            f"the schedule {name!r} has skip_if_running, and its job {schedule.last_job_id} has "
            "not finished; wait for that job, or cancel it"
        )
    [job] = submit.submit(tx, [schedule.plan.call])
    if not job.duplicate:
        noted = {"name": name, "next_at": schedule.next_at, "at": schedule.now, "job": job.id}
        tx.execute(NOTE_RUN, noted)
    return job


def forget_undeclared(tx: Transaction) -> None:
    tx.execute(FORGET, {"age": FORGET_AFTER})
