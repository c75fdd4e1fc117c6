"""Lets the synchronous core serve awaitable callers.

An awaitable twin runs its synchronous original in a greenlet. Where the original would block,
it hands an awaitable to the twin, which awaits it and hands back the result.
"""

import functools
import os
from collections.abc import Awaitable, Callable, Coroutine
from contextvars import copy_context
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

from greenlet import getcurrent, greenlet

if TYPE_CHECKING:
    from concurrent.futures import ThreadPoolExecutor

P = ParamSpec("P")
T = TypeVar("T")


class _Bridge(greenlet):
    pass


async def call(function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    bridge = _Bridge(function)
    bridge.gr_context = getcurrent().gr_context
    handed = bridge.switch(*args, **kwargs)
    while not bridge.dead:
        try:
            value = await handed
        except BaseException as error:
            # Cancellation too must unwind the original, so that it can roll back.
            handed = bridge.throw(type(error), error, error.__traceback__)
        else:
            handed = bridge.switch(value)
    result: T = handed
    return result


def twin(function: Callable[P, T]) -> Callable[P, Coroutine[Any, Any, T]]:
    """The awaitable twin of a function or method."""

    @functools.wraps(function)
    async def awaitable(*args: P.args, **kwargs: P.kwargs) -> T:
        return await call(function, *args, **kwargs)

    awaitable.__name__ = f"a{function.__name__}"
    return awaitable


def is_active() -> bool:
    return type(getcurrent()) is _Bridge


def wait(awaitable: Awaitable[T]) -> T:
    """Await from synchronous code that a twin is running."""
    result: T = getcurrent().parent.switch(awaitable)  # type: ignore[union-attr]
    return result


def to_the_end(function: Callable[..., T], /, *args: Any) -> T:
    """Call something that must not stop halfway. A cancellation takes effect once it has ended."""
    if not is_active():
        return function(*args)
    import asyncio

    task = asyncio.ensure_future(call(function, *args))
    cancelled = None
    while not task.done():
        try:
            wait(asyncio.wait([task]))
        except asyncio.CancelledError as error:
            cancelled = error
    if cancelled:
        raise cancelled from task.exception()
    return task.result()


def off_loop(function: Callable[..., T], /, *args: Any) -> T:
    """Call something that blocks: on a thread if a twin is running, else right here."""
    if not is_active():
        return function(*args)
    import asyncio  # Whoever awaits has paid for this import already.

    loop = asyncio.get_running_loop()
    return wait(loop.run_in_executor(threads(), copy_context().run, function, *args))


def threads() -> "ThreadPoolExecutor":
    return _threads(os.getpid())


@functools.cache
def _threads(process_id: int) -> "ThreadPoolExecutor":
    from concurrent.futures import ThreadPoolExecutor

    # Not the loop's own executor, which the application may have filled.
    # They start on demand, and are many, since calls that wait for a lock each keep one.
    return ThreadPoolExecutor(128, thread_name_prefix="onward-call")
