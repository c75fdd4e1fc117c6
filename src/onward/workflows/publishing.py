"""`publish`, which has no name by which a replay could recognise it.

An item's place is the last step, wait or cursor position before it, and how many items have
followed that. So a value may differ between runs, and a loop that resumes at its cursor goes on.
A branch of an async task that has made no such call yet is known by its function and arguments.
"""

import inspect
import sys
import weakref
from collections import Counter
from contextlib import suppress
from contextvars import ContextVar
from functools import cached_property
from typing import Any

from onward.database.transaction import Transaction
from onward.engine.workflows import checkpoints, streams
from onward.engine.workflows.checkpoints import Path
from onward.tasks import codec
from onward.tasks.codec.keyring import without_secrets
from onward.workflows.checkpoint_store import CheckpointStore

#: What was done last, and by which asyncio task, since a new branch inherits it.
_last_call: "ContextVar[tuple[tuple[str | None, ...], weakref.ref[Any] | None]]" = ContextVar(
    "onward_last_call", default=((), None)
)


def note_call(*what: str | None) -> None:
    """A kind, a name, and for a cursor its value."""
    task = _current_task()
    _last_call.set((what, task and weakref.ref(task)))


def _current_task() -> Any:
    asyncio = sys.modules.get("asyncio")
    return asyncio.current_task() if asyncio and asyncio._get_running_loop() else None


def _function_and_arguments(task: Any) -> list[str]:
    """Only arguments that can be stored: others, such as clients, differ in the next run."""
    frame = getattr(task.get_coro(), "cr_frame", None)
    if frame is None:
        return []
    names, more, keywords, values = inspect.getargvalues(frame)
    found = [frame.f_code.co_qualname]
    for name in filter(None, [*names, more, keywords]):
        with suppress(Exception):
            found.append(without_secrets(codec.open_json(values[name], name)))
    return found


class Publisher:
    def __init__(self, store: CheckpointStore) -> None:
        self._store = store
        self._items_after: Counter[tuple[str | None, ...]] = Counter()
        #: The place and the value's digest of each item of earlier runs, and the digests by place.
        self._earlier: set[tuple[int, int]] | None = None
        self._places: dict[int, int] = {}
        #: The values of earlier runs that this one has not come to.
        self._unmatched: Counter[int] = Counter()
        #: The values that this run skipped as repeats, though their place was a new one.
        self._moved: Counter[int] = Counter()

    def publish(self, text: str, step: Path) -> None:
        after = self._last_call()
        self._items_after[after] += 1
        place, digest = _hash(repr((after, self._items_after[after]))), _hash(text)
        if step:
            # A replay skips a finished step, so no item outside it may be taken for one of its own.
            digest = ~digest
        if not self._is_repeat(place, digest, step):
            self._append(text, place, digest)

    def _last_call(self) -> tuple[str | None, ...]:
        what, caller = _last_call.get()
        task = _current_task()
        if task not in (None, self._store.run.task, caller and caller()):
            what += (str(_hash(repr(_function_and_arguments(task)))),)
            note_call(*what)
        return what

    def _is_repeat(self, place: int, digest: int, step: Path) -> bool:
        earlier = self._load()
        if step:
            # A step that starts over may publish other values, so only a resumed one skips any.
            return step in self._resumed_steps and (place, digest) in earlier
        # A deploy that adds a step moves the items after it, which are then known by value. Not
        # with a cursor, which skips items that a later one might equal.
        if self._unmatched[digest] > 0 and not self._has_cursor:
            self._unmatched[digest] -= 1
            self._moved[digest] += place not in self._places
            return True
        if self._places.get(place) == digest and self._moved[digest]:
            # It had not moved after all, so that equal item was new, and is still to be stored.
            self._moved[digest] -= 1
            return False
        if place in self._places:
            self._unmatched[self._places[place]] -= 1
        return place in self._places

    def _load(self) -> set[tuple[int, int]]:
        if self._earlier is None:
            job = self._store.run.job
            found = []
            if job.checkpointed:
                found = self._store.read(lambda tx: streams.since_restart(tx, job.id))
            if self._earlier is None:  # Unless another branch was quicker.
                self._earlier = set(found)
                self._places = dict(found)
                self._unmatched = Counter(digest for _, digest in found)
        return self._earlier

    @cached_property
    def _resumed_steps(self) -> set[Path]:
        return {it.path[:-1] for it in self._store.load().values()}

    @cached_property
    def _has_cursor(self) -> bool:
        return any(it.kind == "cursor" and len(it.path) < 2 for it in self._store.load().values())

    def _append(self, text: str, place: int, digest: int) -> None:
        run = self._store.run
        position = 0

        def work(tx: Transaction) -> None:
            nonlocal position
            checkpoints.lock_job(tx, run.job.id, run.claim)
            # The last try may have been committed, though its reply was lost.
            if not (position and streams.is_at(tx, run.job.id, position, place)):
                position = streams.append(tx, run.job.id, place, digest, text)

        self._store.transact(work)
        self._store.has_written = True


def _hash(text: str) -> int:
    from hashlib import blake2b  # Slow to load, and most programs never get here.

    return int.from_bytes(blake2b(text.encode(), digest_size=8).digest(), signed=True)
