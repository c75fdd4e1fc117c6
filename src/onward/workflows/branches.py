"""The concurrent branches of an async task: their order on a replay, and when the job parks.

A wait suspends only its own branch. One watcher lets the suspended branches go on, one at a time
and in the order in which their waits were met, and parks the job once no branch can do anything.
"""

import asyncio
import heapq
import math
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from itertools import count
from typing import Any

from onward.clock import monotonic
from onward.database import bridge
from onward.engine.workflows import waits
from onward.engine.workflows.checkpoints import Path
from onward.engine.workflows.waits import Wait
from onward.errors import Interrupted
from onward.workflows import tasks_of_job
from onward.workflows.checkpoint_store import SAVING
from onward.workflows.run import Run

#: How long a branch that is busy outside any step keeps the job from parking.
GRACE = 5.0
#: While the job cannot park, its waits are looked at this often.
POLL = 0.1
#: Rounds of the loop in which the end of one branch reaches the code that awaits it.
SETTLING_ROUNDS = 8

#: The numbers of the branches that have led to this one, ending with its own, and its task.
_lineage: ContextVar[tuple[tuple[int, ...], object]] = ContextVar(
    "onward_branch", default=((), None)
)


@dataclass(slots=True)
class _Suspended:
    wait: Wait
    #: Whether it can go on in this run. If not, it does after the job has parked.
    resumable: bool
    met: "asyncio.Future[None]"
    attempted: asyncio.Event = field(default_factory=asyncio.Event)


class Branches:
    def __init__(
        self, run: Run, under_way: dict[Path, float], park: Callable[[list[Wait]], Interrupted]
    ) -> None:
        self._run = run
        self._under_way = under_way
        self._park = park
        #: The number of the newest branch that has made a call. The task's own is 0.
        self.newest = 0
        #: The unfinished branches that have made a call.
        self._tasks: set[Any] = set()
        self._suspended: dict[Path, _Suspended] = {}
        self._turns: list[tuple[float, int, asyncio.Future[None]]] = []
        self._arrivals = count()
        self._watcher: asyncio.Task[None] | None = None
        self._wakeup: asyncio.Future[None] | None = None
        self._look_at = 0.0

    def in_branch(self) -> bool:
        return asyncio.current_task() is not self._run.task

    def lineage(self) -> tuple[int, ...]:
        if not self.in_branch():
            return (0,)
        numbers, task = _lineage.get()
        if task is not asyncio.current_task():
            self.newest += 1
            if new := asyncio.current_task():
                self._tasks.add(new)
                new.add_done_callback(self._tasks.discard)
            numbers = (*(numbers or (0,)), self.newest)
            _lineage.set((numbers, asyncio.current_task()))
        return numbers

    def take_turn(self, number: int | None) -> None:
        """Replay outcomes in the order in which they came, so that a race has the same winner."""
        turn = asyncio.get_running_loop().create_future()
        heapq.heappush(
            self._turns, (math.inf if number is None else number, next(self._arrivals), turn)
        )
        self._wake_watcher()
        bridge.wait(turn)

    def let_others_start(self) -> None:
        bridge.wait(asyncio.sleep(0))

    def await_cancellation(self, after: float) -> None:
        """An earlier run cancelled this call and went on, and this run will most likely too."""
        bridge.wait(asyncio.sleep(after + GRACE))

    def suspend(self, path: Path, wait: Wait, attempt: Callable[[], bool] | None) -> None:
        """Returns once `attempt` has succeeded, which is tried whenever the wait looks met."""
        while True:
            met = asyncio.get_running_loop().create_future()
            suspended = self._suspended[path] = _Suspended(wait, attempt is not None, met)
            # The task's own branch has just looked for itself, though not for any other.
            has_looked = not self.in_branch() and len(self._suspended) == 1
            self._look_at = monotonic() + POLL if has_looked else 0.0
            self._wake_watcher()
            try:
                try:
                    bridge.wait(met)
                finally:
                    del self._suspended[path]
                if attempt and attempt():
                    return
            finally:
                suspended.attempted.set()

    def note_end_of_call(self) -> None:
        if self._suspended:
            self._wake_watcher()

    def close(self) -> None:
        """The task has ended, so nothing is left to wait for."""
        if self._watcher:
            self._watcher.cancel()
        for future in self._futures():
            future.cancel()

    def _futures(self) -> list["asyncio.Future[None]"]:
        return [it.met for it in self._suspended.values()] + [it[2] for it in self._turns]

    def _wake_watcher(self) -> None:
        if self._watcher is None or self._watcher.done():
            self._watcher = asyncio.create_task(self._watch())
        elif self._wakeup:
            _resolve(self._wakeup)

    async def _watch(self) -> None:
        try:
            await self._serve()
        except Exception as error:
            for future in self._futures():
                if not future.done():
                    future.set_exception(error)

    async def _serve(self) -> None:
        active_at = monotonic()
        while self._turns or self._suspended:
            await _settle()
            if self._turns:
                self._give_turn()
            elif not self._suspended:
                return
            elif monotonic() >= self._look_at:
                await self._resume_met()
            elif self._has_step_under_way():
                await self._pause(POLL)
                active_at = monotonic()
            elif self._is_busy() and monotonic() < active_at + GRACE:
                await self._pause(POLL / 10)
            else:
                self._unwind()

    def _give_turn(self) -> None:
        number, _, turn = heapq.heappop(self._turns)
        _resolve(turn)
        # Only new calls are left, and they have no order to keep.
        while number == math.inf and self._turns:
            _resolve(self._turns.pop(0)[2])

    async def _resume_met(self) -> None:
        self._look_at = monotonic() + POLL
        job_id, database = self._run.job.id, self._run.client.database
        by_name = {it.wait.name: it for it in self._suspended.values() if it.resumable}
        wanted = {job_id: [it.wait for it in by_name.values()]}
        times = await bridge.call(
            database.read, "look at waits", lambda tx: waits.met(tx, wanted, tx.now()), SAVING
        )
        for _, name in sorted(times, key=times.__getitem__):
            # One at a time, so that the loser of a race is cancelled before it takes a message.
            _resolve(by_name[name].met)
            await by_name[name].attempted.wait()
            await _settle()

    def _has_step_under_way(self) -> bool:
        blocked = {path[:length] for path in self._suspended for length in range(1, len(path) + 1)}
        return not blocked.issuperset(self._under_way)

    def _is_busy(self) -> bool:
        root = self._run.task
        return root is not None and tasks_of_job.is_busy([*self._tasks, root], set(self._futures()))

    async def _pause(self, seconds: float) -> None:
        loop = asyncio.get_running_loop()
        self._wakeup = loop.create_future()
        timer = loop.call_later(seconds, _resolve, self._wakeup)
        try:
            await self._wakeup
        finally:
            timer.cancel()

    def _unwind(self) -> None:
        suspended = [it for it in self._suspended.values() if not it.met.done()]
        interruption = self._park([it.wait for it in self._suspended.values()])
        root = self._run.task
        awaited = getattr(root, "_fut_waiter", None)
        # Cancelled, since code that saw a branch end would take that for the wait's outcome.
        if root is not None and all(it.met is not awaited for it in suspended):
            root.cancel()
        for it in suspended:
            if root is None or it.met is awaited:
                it.met.set_exception(interruption)
            else:
                it.met.cancel()


def _resolve(future: "asyncio.Future[Any]") -> None:
    if not future.done():
        future.set_result(None)


async def _settle() -> None:
    for _ in range(SETTLING_ROUNDS):
        await asyncio.sleep(0)
