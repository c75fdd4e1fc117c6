"""How many permits of each limit and rate are in use, and the releases that give them back.

A start takes a permit, under the lock of its key. Whatever ends or withdraws a job only stores a
release, which takes no lock, so a caller's open transaction holds up no key. A later admission
applies the release, and looks at the jobs that wait for its keys.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping

import msgspec

from onward.database.sql import Sql
from onward.database.transaction import Transaction
from onward.engine.limits.candidates import needs
from onward.engine.limits.wait_queues import WaitQueue
from onward.engine.store import wakeups
from onward.tasks.call import ORDERED_LIMIT, RATE, as_text

#: Longer ago than any release, in seconds.
EVER = 1e12

STORE_RELEASE = Sql("""
    INSERT INTO onward_releases (due_at, permits) VALUES ({now} + :wait, :permits) RETURNING id
""")
_RECENT = "FROM onward_releases WHERE hint(due_at > {now} - :within)"
TAKE_RELEASES = Sql(f"""
    DELETE FROM onward_releases WHERE at_rows(
        SELECT {{row_id}} {_RECENT} AND due_at <= {{now}} ORDER BY due_at LIMIT 1000 {{skip_locked}}
    ) RETURNING permits
""")
NEXT_RELEASE = Sql(f"SELECT due_at - {{now}} {_RECENT} ORDER BY due_at LIMIT 1")
# A key's row is replaced, never updated, and read from the newest end. An old snapshot keeps every
# version of a row, and finding the current one of an updated row means reading them all.
READ = Sql("""
    SELECT given.key, found.id, found.used, found.waiting FROM rows(:keys, key text) AS given
    each(found, SELECT * FROM onward_limits WHERE name BETWEEN given.key AND given.key
                ORDER BY name DESC, id DESC LIMIT 1)
""")
REMOVE = Sql("DELETE FROM onward_limits WHERE id IN ids(:ids)")
WRITE = Sql("""
    INSERT INTO onward_limits (name, used, waiting)
    SELECT * FROM rows(:rows, name text, used integer, waiting text) AS given
""")

read_permits = msgspec.json.Decoder(dict[str, int]).decode
_read_wait_queues = msgspec.json.Decoder(dict[str, WaitQueue]).decode


def release(tx: Transaction, limits: Iterable[str | None], *, ran: bool) -> None:
    """Store a release for jobs with these limits, which have run or will not start after all.

    One that never ran gives back no permit, but it may have been woken ahead of others, which now
    need waking in its place.
    """
    permits: dict[str, int] = {}
    for text, count in Counter(filter(None, limits)).items():
        wanted = needs(text)
        for key in wanted.keys:
            permits.setdefault(key, 0)
        for limit in wanted.limits:
            if ran and not limit.per:
                permits[limit.key] += count
    store_release(tx, permits)


def store_release(tx: Transaction, permits: Mapping[str, int], wait: float = 0.0) -> int:
    """Returns its id. A key with no permits to give back has its waiting jobs looked at."""
    if not permits:
        return 0
    tx.signal(wakeups.permit_in(wait))
    return int(tx.column(STORE_RELEASE, {"permits": as_text(permits), "wait": wait})[0])


def take_releases(tx: Transaction, within: float) -> Counter[str]:
    """Remove the releases that are due. Any due for over `within` seconds may be missed."""
    permits: Counter[str] = Counter()
    for text in tx.column(TAKE_RELEASES, {"within": within}):
        permits.update(read_permits(text))
    return permits


def next_release_in(tx: Transaction, within: float = EVER) -> float | None:
    return next(iter(tx.column(NEXT_RELEASE, {"within": within})), None)


class Counts:
    """The keys that a transaction has locked, with their permits in use and their wait queues."""

    def __init__(self, tx: Transaction) -> None:
        self._tx = tx
        self._stored: dict[str, tuple[int, int, str | None]] = {}
        self.used: dict[str, int] = {}
        self.wait_queues: dict[str, dict[str, WaitQueue]] = {}

    def lock(self, keys: Collection[str]) -> list[str]:
        """Returns those that were free. Waiting for the others could deadlock."""
        tx = self._tx
        locked = tx.dialect.try_exclude(tx, keys, briefly=not tx.context.hooks.wraps("claim"))
        self.used |= dict.fromkeys(locked, 0)
        if counted := [key for key in locked if not key.startswith(ORDERED_LIMIT)]:
            for key, row_id, used, waiting in tx.execute(READ, {"keys": counted}):
                self._stored[key] = row_id, used, waiting
                self.used[key] = used
                if waiting:
                    self.wait_queues[key] = _read_wait_queues(waiting)
        return locked

    def save(self) -> None:
        outdated, rows = [], []
        for key, used in self.used.items():
            row_id, was_used, was_waiting = self._stored.get(key, (0, 0, None))
            waiting = as_text(queues) if (queues := self.wait_queues.get(key)) else None
            if used != was_used or waiting != was_waiting:
                outdated.append(row_id)
                # A limit may be in use again at once, so its row stays until the next recount.
                if used or waiting or not key.startswith(RATE):
                    rows.append((key, used, waiting))
        if outdated:
            self._tx.execute(REMOVE, {"ids": outdated})
            self._tx.execute(WRITE, {"rows": rows})
