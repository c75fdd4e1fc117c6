"""Finds out whether any part of an async task could go on, if none of its waits were met.

asyncio does not say what a task awaits, so this reads `Task._fut_waiter`, the `_children` of a
gather, the `_tasks` of a TaskGroup and the variables of coroutines. Whatever it does not recognise
counts as busy.
"""

import asyncio
from collections.abc import Collection, Iterable, Iterator
from types import FrameType
from typing import Any

#: These end only when another task lets them.
_BETWEEN_TASKS = ("Lock.acquire", "Semaphore.acquire", "Queue.get", "Queue.put", "Queue.join")


def is_busy(branches: Iterable[Any], waits: Collection["asyncio.Future[Any]"]) -> bool:
    """Whether a branch, or a task that it awaits or holds, awaits something other than `waits`."""
    unvisited, seen = list(branches), set(waits)
    while unvisited:
        future = unvisited.pop()
        if future not in seen and not future.done():
            seen.add(future)
            further = _awaited_by(future, waits)
            if further is None:
                return True
            unvisited += further
    return False


def _awaited_by(future: Any, waits: Collection[Any]) -> Iterable[Any] | None:
    """The futures that it depends on, or None if it can go on without any other."""
    if not isinstance(future, asyncio.Task):
        return getattr(future, "_children", None)
    waiter = future._fut_waiter  # type: ignore[attr-defined]
    if waiter is None or waiter.done():
        return None
    frames = list(_frames(future.get_coro()))
    variables = [it for frame in frames if not _is_asyncio(frame) for it in frame.f_locals.values()]
    # Not isinstance, which would evaluate a lazy object.
    tasks = [it for it in variables if type(it) is asyncio.Task]
    tasks += [task for it in variables if type(it) is asyncio.TaskGroup for task in it._tasks]
    if waiter in waits or not (frames and _is_asyncio(frames[-1])):
        return [*tasks, waiter]
    function, names = frames[-1].f_code.co_qualname, frames[-1].f_locals
    if function in _BETWEEN_TASKS:
        # A lock that is not among the task's variables is probably shared with other jobs.
        is_own = any(it is names["self"] for it in variables)
        in_as_completed = any(frame.f_code.co_name == "_wait_for_one" for frame in frames)
        return tasks if is_own or in_as_completed else None
    if function == "_wait":
        return [*tasks, *names["fs"]]
    if function.startswith("TaskGroup."):
        return [*tasks, *names["self"]._tasks]
    if function == "wait_for" and asyncio.isfuture(names["fut"]):
        return [*tasks, names["fut"]]
    return [*tasks, waiter]


def _frames(coroutine: Any) -> Iterator[FrameType]:
    while frame := getattr(coroutine, "cr_frame", None):
        yield frame
        coroutine = coroutine.cr_await


def _is_asyncio(frame: FrameType) -> bool:
    return str(frame.f_globals.get("__name__")).startswith("asyncio.")
