"""What a shard stores about itself: its name and its position, from which its ids follow.

The first shard also lists the others that have been given jobs, so that none is dropped or
replaced by an empty database unnoticed.
"""

from typing import NamedTuple

from onward.database import migrations
from onward.database.sql import Sql
from onward.database.transaction import Transaction
from onward.errors import ConfigurationError

#: The ids of the shard at position n are above n times this. All are exact in a double.
SPAN = 10**13
MOST_SHARDS = 2**53 // SPAN
#: In place of a URL: the shard is gone, and keeps its position.
RETIRED = "retired"

_NUMBERED = ["onward_jobs", "onward_batches", "onward_workers"]
OWN = Sql("SELECT position, name FROM onward_shards WHERE is_own")
OTHERS = Sql("SELECT position, name FROM onward_shards WHERE NOT is_own")
INSERT = Sql(
    "INSERT INTO onward_shards (position, name, is_own) VALUES (:position, :name, :is_own)"
)
UPDATE = Sql("UPDATE onward_shards SET position = :position, name = :name WHERE is_own")
LAST_IDS = Sql("""
    SELECT (SELECT max(id) FROM onward_jobs), (SELECT max(id) FROM onward_history),
           (SELECT max(id) FROM onward_batches)
""")


class Place(NamedTuple):
    position: int
    name: str


def has_jobs(tx: Transaction) -> bool:
    """Whether it holds a job or a batch, finished or not. It need not have the tables."""
    return _has_tables(tx) and bool(_last_id(tx))


def others(tx: Transaction) -> list[Place]:
    return list(map(Place._make, tx.execute(OTHERS))) if _has_tables(tx) else []


def note_other(tx: Transaction, place: Place) -> None:
    tx.dialect.exclude(tx, "shards")
    if all(it.position != place.position for it in others(tx)):
        tx.execute(INSERT, {**place._asdict(), "is_own": False})


def is_in_place(tx: Transaction, place: Place) -> bool:
    """Raises if the queue cannot be made this shard."""
    return _stored(tx, place) == place and not _behind(tx, place)


def is_new(tx: Transaction, place: Place) -> bool:
    """Whether the queue has yet to be set up in this position."""
    stored = _stored(tx, place)
    return stored is None or stored.position != place.position


def put_in_place(tx: Transaction, place: Place) -> None:
    stored = _stored(tx, place)
    # The ids first: where that commits by itself, a crash must not leave the name without them.
    for table in _behind(tx, place):
        tx.dialect.reserve_ids(tx, table, place.position * SPAN, 0)
    if stored != place:
        tx.execute(UPDATE if stored else INSERT, {**place._asdict(), "is_own": True})


def _stored(tx: Transaction, place: Place) -> Place | None:
    stored = next(map(Place._make, tx.execute(OWN)), None)
    where = f"the shard {place.name!r}, at {tx.dialect.location.shown},"
    if stored is None:
        if _last_id(tx) >= (1 if place.position else SPAN):
            raise ConfigurationError(
                f"{where} has jobs from before it was a shard, whose ids belong to another; a "
                "queue that already exists must come first in shards=, and only one can"
            )
    elif stored.position != place.position and not _may_step_back(tx, stored, place):
        raise ConfigurationError(
            f"{where} is number {place.position + 1} in shards=, but was set up as number "
            f"{stored.position + 1}, named {stored.name!r}. Ids follow from the order, so restore "
            f"it: new shards go last, and one that is gone stays, with {RETIRED!r} for its URL"
        )
    elif stored.name != place.name and _last_id(tx):
        raise ConfigurationError(
            f"{where} has jobs under the name {stored.name!r}; a shard that has jobs cannot be "
            "renamed, so restore its name, or check its URL"
        )
    return stored


def _may_step_back(tx: Transaction, stored: Place, place: Place) -> bool:
    """An unused shard that was put first by mistake can make way for a queue that exists."""
    return stored == (0, place.name) and not (_last_id(tx) or others(tx))


def _behind(tx: Transaction, place: Place) -> list[str]:
    """The tables whose next id would be another shard's, as in a new or a restored database."""
    last_ids = tx.dialect.last_ids(tx, _NUMBERED) if place.position else {}
    return [table for table, last in last_ids.items() if last < place.position * SPAN]


def _last_id(tx: Transaction) -> int:
    return max(it or 0 for it in tx.execute(LAST_IDS)[0])


def _has_tables(tx: Transaction) -> bool:
    return "onward_shards" in migrations.tables(migrations.stored_version(tx))
