"""Waiting for something that another thread or process will do."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def wait_until(condition: Callable[[], T | None], timeout: float = 20, what: str = "") -> T:
    """Return the first truthy value of `condition()`, or fail after `timeout` seconds."""
    __tracebackhide__ = True  # pytest then blames the line that waited
    deadline = time.monotonic() + timeout
    pause = 0.002
    while not (value := condition()):
        if time.monotonic() >= deadline:
            raise AssertionError(
                f"waited {timeout:g} s in vain for {what or _describe(condition)}; "
                f"the last value was {value!r}"
            )
        time.sleep(pause)
        pause = min(pause * 1.5, 0.05)
    return value


def _describe(condition: Callable[[], object]) -> str:
    if code := getattr(condition, "__code__", None):
        return f"the condition at {code.co_filename}:{code.co_firstlineno}"
    return repr(condition)
