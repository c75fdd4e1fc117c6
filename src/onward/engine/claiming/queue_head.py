"""Reading the head of a queue task by task, so that jobs of unknown tasks cost nothing."""

from dataclasses import dataclass, field

from onward.database.sql import Probes, Walk
from onward.database.transaction import Transaction
from onward.engine.claiming.claim import MAY_CLAIM, NEVER_WAITED, WOKEN, Request
from onward.engine.limits import fairness
from onward.engine.limits.candidates import COLUMNS, TASK, Candidate


def _tasks(name: str, rows: str, task: str, last: str) -> Walk:
    """One probe for each task, from the back, where an old snapshot leaves no dead entries."""
    found = f"FROM onward_jobs WHERE {rows} AND queue = :queue"
    order = f"ORDER BY {task} DESC, 0 - priority DESC, {last} DESC LIMIT 1"
    each = f"each(job, SELECT * {found} AND {task} < given.name {order})"
    start = f"SELECT * FROM (SELECT {task} AS name, fair_key {found} {order}) AS last"
    step = f"SELECT {task}, job.fair_key FROM {name} AS given {each}"
    return Walk(name, "name, last_key", start, step)


def _first_jobs(rows: str, task: str, order: str) -> Probes:
    return Probes(f"""
        SELECT {COLUMNS} FROM rows(:tasks, name text) AS given
        each(job, SELECT * FROM onward_jobs WHERE {rows} AND queue = :queue AND {task} = given.name
                  ORDER BY 0 - priority, {order} LIMIT :limit)
        ORDER BY 1, 2 LIMIT :limit
    """)


_WOKEN_TASKS = _tasks("woken", WOKEN, TASK, "fair_key")
WOKEN_TASKS = Probes("SELECT name FROM woken", _WOKEN_TASKS)
#: A row for each task with ready jobs, by their kind, and one 'allowed' if the worker may claim.
TASKS = Probes(
    f"""
    SELECT 'other', name FROM others WHERE :all_jobs
    UNION ALL SELECT CASE WHEN last_key = '' THEN 'woken' ELSE 'fair' END, name FROM woken
    UNION ALL SELECT 'allowed', '' WHERE {MAY_CLAIM}
    """,
    _tasks("others", NEVER_WAITED, "task", "id"),
    _WOKEN_TASKS,
)
_AFTER = "hint((0 - priority, id) > (CAST(:rank AS integer), CAST(:after AS bigint)))"
FIRST_OTHERS = _first_jobs(f"{NEVER_WAITED} AND {_AFTER}", "task", "id")
FIRST_WOKEN = _first_jobs(WOKEN, TASK, "fair_key, id")
_BY_TURNS = fairness.Index(f"{WOKEN} AND queue = :queue", "task")


@dataclass(slots=True)
class Head:
    jobs: list[Candidate] = field(default_factory=list)
    turn_of: dict[int, fairness.Turn] = field(default_factory=dict)
    #: Whether the worker could run no other job of the queue.
    is_all: bool = True
    #: Whether the queue has no woken job, and none of an unknown task.
    is_plain: bool = True
    has_woken: bool = False
    #: The jobs that were read from the request's position on, in order.
    from_position: list[Candidate] = field(default_factory=list)


def read(tx: Transaction, request: Request, size: int) -> Head | None:
    """The first jobs that the worker could run. None if it may not claim from this queue."""
    given = request.parameters() | {"limit": size, "all_jobs": not request.only_woken}
    found = tx.execute(TASKS, given)
    if not any(kind == "allowed" for kind, _ in found):
        return None
    known = request.can_run(name for _, name in found)
    others, woken, fair = (
        [name for kind, name in found if kind == wanted and name in known]
        for wanted in ("other", "woken", "fair")
    )
    # The one further row is 'allowed'.
    head = Head(is_plain=len(found) == len(others) + 1)
    head.has_woken = any(kind in ("woken", "fair") for kind, _ in found)
    if others:
        rows = tx.execute(FIRST_OTHERS, given | {"tasks": others})
        head.from_position = [Candidate(*row) for row in rows]
    jobs = list(head.from_position)
    if woken:
        jobs += [Candidate(*row) for row in tx.execute(FIRST_WOKEN, given | {"tasks": woken})]
    head.is_all = len(jobs) < size
    if fair:
        if not request.turns:
            request.turns.update(fairness.resumed(tx, request.queue))
        in_turn, rank = _BY_TURNS.read(tx, request.queue, fair, request.turns, size)
        jobs += in_turn
        if rank is not None:
            jobs, head.is_all = [job for job in jobs if job.rank <= rank], False
    if woken or fair:
        jobs, head.turn_of = fairness.in_order(
            {job.id: job for job in jobs}.values(), request.turns
        )
    head.jobs, head.is_all = jobs[:size], head.is_all and len(jobs) <= size
    return head
