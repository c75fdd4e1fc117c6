"""Limits and rates.

A running job is its own slot, so a slot cannot leak or be freed twice. A job that finds a gate
full steps into that gate's line, out of the ready index, where it costs claims nothing. Whatever
makes room leaves an opening, and an opening that is due calls the next in line. Leaving one takes
no lock, so a caller's open transaction holds up no gate. Only admission is serialised.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from onward.database.sql import Row, Sql
from onward.database.transaction import Transaction
from onward.jobs import live, messages
from onward.tasks.call import Call, read_gates

# A job starts a little after its claim, so a rate's window is kept shut a little longer.
RATE_MARGIN = 0.03
LONGEST_RATE_MARGIN = 1.0
MOST_CALLED = 1_000
HELD_ROW_WAIT = 0.1
# Keys are printable, so the lines of one gate sort together, between these two.
_SEPARATOR, _BEYOND = "\x1f", "\x20"

LEAVE_OPENINGS = Sql("""
    INSERT INTO onward_openings (gate, places, opens_at)
    SELECT gate, places, {now} + wait
    FROM rows(:rows, gate text, places integer, wait double precision) AS given
""")
TAKE_OPENINGS = Sql("DELETE FROM onward_openings WHERE opens_at <= {now} RETURNING gate, places")
HOLDERS = Sql("SELECT gates FROM onward_jobs WHERE claim <> 0 AND gates IS NOT NULL")
PLACES_NOT_HANDED_ON = Sql("""
    SELECT given.gate, (SELECT sum(places) FROM onward_openings WHERE gate = given.gate)
    FROM rows(:gates, gate text) AS given
""")
_LINES = f"""
    WITH RECURSIVE lines (gate, name, found) AS (
        SELECT gate, (gate || '{_SEPARATOR}') {{bytewise}}, false
        FROM rows(:gates, gate text) AS given
        UNION ALL
        SELECT gate, (
            SELECT line FROM onward_jobs
            WHERE line > lines.name AND line < (lines.gate || '{_BEYOND}') ORDER BY line LIMIT 1
        ), true
        FROM lines WHERE name IS NOT NULL
    )
"""
_FIRST = "SELECT id FROM onward_jobs WHERE line = lines.name ORDER BY -priority, id LIMIT :places"
NEXT_IN_LINES = Sql(
    postgres=f"{_LINES} SELECT job.id, gate FROM lines, LATERAL ({_FIRST}) AS job WHERE found",
    sqlite=f"""{_LINES}
        SELECT job.id, gate FROM lines CROSS JOIN onward_jobs AS job
        WHERE found AND job.id IN ({_FIRST})
    """,
)
LEAVE_LINE = Sql("UPDATE onward_jobs SET line = NULL WHERE id IN ids(:ids)")
JOIN_LINE = Sql("""
    UPDATE onward_jobs SET line = given.line FROM rows(:rows, id bigint, line text) AS given
    WHERE same_row(onward_jobs, given.id)
""")


def gate_of(line: str) -> str:
    return line.partition(_SEPARATOR)[0]


def _line(key: str, queue: str, task: str) -> str:
    # A line for each queue and task, so that one which nobody serves holds up no other.
    return _SEPARATOR.join((key, queue, task))


def lines_for_new(calls: Sequence[Call]) -> list[str | None] | None:
    """New jobs that are sure to wait behind their own siblings go straight into line."""
    lines: list[str | None] = [None] * len(calls)
    ahead: Counter[tuple[str, str, str, int]] = Counter()
    for place, call in enumerate(calls):
        if not call.gates or call.delay or call.run_at is not None or call.after:
            continue
        gate, *others = read_gates(call.gates)
        if not (others or call.unique_key or call.debounce_key):
            kin = (call.gates, call.queue, call.task, call.priority)
            ahead[kin] += 1
            if ahead[kin] > gate.capacity:
                lines[place] = _line(gate.key, call.queue, call.task)
    return lines if any(lines) else None


def release(tx: Transaction, held: Iterable[str | None]) -> None:
    """Running jobs have stopped, which makes room at their limits."""
    places = Counter(gate.key for text in held if text for gate in read_gates(text) if not gate.per)
    _open_now(tx, places)


def withdraw(tx: Transaction, wanted: Iterable[str | None]) -> None:
    """Ready jobs will not start after all. They may have been called, so the turn passes on."""
    places: Counter[str] = Counter()
    for text in filter(None, wanted):
        for gate in read_gates(text):
            places[gate.key] = min(places[gate.key] + 1, gate.capacity)
    _open_now(tx, places)


def _open_now(tx: Transaction, places: Counter[str]) -> None:
    _leave_openings(tx, [(key, count, 0.0) for key, count in places.items()])


def _leave_openings(tx: Transaction, openings: list[tuple[str, int, float]]) -> None:
    if openings:
        tx.execute(LEAVE_OPENINGS, {"rows": openings})
        tx.signal(messages.opening_in(min(wait for _, _, wait in openings)))


def call_next_in_line(tx: Transaction) -> set[str]:
    """Hand on the openings that are due. Returns the queues that gained ready jobs."""
    tx.dialect.exclude(tx, "gates")
    places: Counter[str] = Counter()
    for key, count in tx.execute(TAKE_OPENINGS):
        places[key] += count
    by_count = defaultdict(list)
    for key, count in places.items():
        by_count[count].append(key)
    called: dict[int, str] = {}
    for count, keys in by_count.items():
        called.update(tx.execute(NEXT_IN_LINES, {"gates": keys, "places": count}))

    free = live.lock_free(tx, called)
    if free:
        tx.execute(LEAVE_LINE, {"ids": [job.id for job in free]})
    missed = Counter(called[job_id] for job_id in called.keys() - {job.id for job in free})
    _leave_openings(tx, [(key, count, HELD_ROW_WAIT) for key, count in missed.items()])
    queues = {job.queue for job in free}
    messages.signal_requeued(tx, queues)
    return queues


@dataclass
class Admission:
    admitted: list[int]
    lined_up: int


def admit(tx: Transaction, head: list[Row], free: int) -> Admission:
    """Decide for the (id, gates) at the head of a queue who may start, and line up who may not.

    Call it after `call_next_in_line`, whose lock it relies on.
    """
    wanted = {job_id: read_gates(text) for job_id, text in head if text}
    taken = _places_taken(tx, {gate.key for gates in wanted.values() for gate in gates})
    admitted = []
    turned_away: dict[int, str] = {}
    passed_on: Counter[str] = Counter()
    for job_id, _ in head:
        gates = wanted.get(job_id, [])
        full = [gate.key for gate in gates if taken[gate.key] >= gate.capacity]
        if full:
            turned_away[job_id] = full[0]
            passed_on.update(gate.key for gate in gates if gate.key not in full)
        elif free and not any(gate.key in passed_on for gate in gates):
            free -= 1
            if gates:
                admitted.append(job_id)
                taken.update(gate.key for gate in gates)

    waiting = [
        (job.id, _line(turned_away[job.id], job.queue, job.task))
        for job in live.lock_free(tx, turned_away)
        if job.state == "ready"
    ]
    if waiting:
        tx.execute(JOIN_LINE, {"rows": waiting})
    # A job called by one gate and stopped by another must not keep the first one's turn. Calling
    # twice as many each time moves a long line of such jobs in few rounds.
    _open_now(tx, Counter({key: min(2 * n, MOST_CALLED) for key, n in passed_on.items()}))
    return Admission(admitted, len(waiting))


def _places_taken(tx: Transaction, keys: set[str]) -> Counter[str]:
    if not keys:
        return Counter()
    # Holders first: one that ends in between is then counted twice, which its opening undoes.
    # Openings count as taken, so that no newcomer gets in before the line.
    taken = Counter(
        gate.key for text in tx.column(HOLDERS) for gate in read_gates(text) if not gate.per
    )
    for key, places in tx.execute(PLACES_NOT_HANDED_ON, {"gates": list(keys)}):
        taken[key] += places or 0
    return taken


def count_starts(tx: Transaction, started: Iterable[str]) -> None:
    """Each start takes a place at its rates, until the window has passed."""
    starts = Counter((g.key, g.per) for text in started for g in read_gates(text) if g.per)
    _leave_openings(
        tx,
        [
            (key, count, per + min(per * RATE_MARGIN, LONGEST_RATE_MARGIN))
            for (key, per), count in starts.items()
        ],
    )
