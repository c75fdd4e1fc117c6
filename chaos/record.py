"""The record that is kept outside the queue: a file for each process, a line for each entry.

A line is one unbuffered write, so it survives `kill -9`. Times are this machine's, as the
database's are. Jobs and batches go by tickets, which are chosen before they are stored.
"""

import os
import time
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Literal

import msgspec

#: What the director tells the processes that it starts.
FOLDER, LIFE, DIRECTOR = "CHAOS_FOLDER", "CHAOS_LIFE", "CHAOS_DIRECTOR"
#: The target of a fault that strikes the database itself.
DATABASE = "database"


class Promise(msgspec.Struct, omit_defaults=True):
    """A job that must exist if its offer was stored, and what must become of it."""

    ticket: str
    #: "once" may fail in a crash. "unique" and "debounce" may be merged into a twin.
    fate: Literal["succeeds", "fails", "once", "unique", "debounce"] = "succeeds"
    #: The attempt on which it ends, or 0 if faults may cost it some.
    attempt: int = 0
    batch: str | None = None
    after: tuple[str, ...] = ()
    not_before: float = 0.0
    #: How many rows it writes to the application's own table.
    effects: int = 0
    key: str | None = None


class Entry(msgspec.Struct, tag=True, omit_defaults=True, kw_only=True):
    at: float = msgspec.field(default_factory=time.time)


class Offer(Entry):
    """A producer is about to store all this in one transaction."""

    order: str
    promises: list[Promise] = []
    #: Each new batch, with its parent.
    batches: dict[str, str | None] = {}
    seals: list[str] = []
    cancels: list[str] = []


class Answer(Entry):
    """How an offer went. There is none if the producer died or could not find out."""

    order: str
    stored: bool
    job_id: int | None = None


class Began(Entry):
    run: str
    job_id: int
    #: The worker, as "slot.number", and the process, which differs for an isolated run.
    life: str
    pid: int
    #: The limits that it counts against, and its rate as (key, count, per).
    limits: dict[str, int] = {}
    rate: tuple[str, int, float] | None = None


class Ended(Entry):
    run: str
    #: The name of what it raised.
    error: str | None = None


class Saw(Entry):
    """What a callback read of its batch: state, total, succeeded, failed and cancelled."""

    batch: str
    counts: tuple[str, int, int, int, int]


class Stepped(Entry):
    """What a job's step gave a run, whether just made or stored earlier."""

    job_id: int
    value: str


class Fault(Entry):
    """It struck its target, a slot or the database, from `since` until `at`."""

    kind: str
    target: str
    since: float
    #: The pids of workers that were already failing to get their heartbeats through.
    starved: list[int] = []


class Stalled(Entry):
    """A worker found that it had not been running since `since`, as on an overloaded machine."""

    life: str
    since: float


class Signalled(Entry):
    """The director is about to end a process."""

    life: str
    pid: int


class Misbehaved(Entry):
    life: str
    how: str


class Paused(Entry):
    """The queue was surely paused from `since` until `at`."""

    queue: str
    since: float


class Calm(Entry):
    """The last fault is over."""


_FromProducers = Offer | Answer
_FromWorkers = Began | Ended | Saw | Stepped | Stalled
_FromDirector = Fault | Signalled | Misbehaved | Paused | Calm
AnyEntry = _FromProducers | _FromWorkers | _FromDirector


class Record:
    def __init__(self, folder: Path) -> None:
        path = folder / f"{os.getpid()}-{time.time_ns()}.record"
        self._file = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND)

    def note(self, entry: Entry) -> None:
        os.write(self._file, msgspec.json.encode(entry) + b"\n")

    def close(self) -> None:
        os.close(self._file)


@cache
def _own() -> Record:
    return Record(Path(os.environ[FOLDER]))


def note(entry: Entry) -> None:
    """Add to the record from a process that the director has started."""
    _own().note(entry)


def read(folder: Path) -> Iterator[AnyEntry]:
    decoder = msgspec.json.Decoder(AnyEntry)
    for path in sorted(folder.glob("*.record")):
        # A kill can tear a long line, whose writer then never did what it announced.
        whole_lines, _, _ = path.read_bytes().rpartition(b"\n")
        yield from decoder.decode_lines(whole_lines)
