"""The jobs that every Python queue runs, and the settings that the harness passes down."""

import itertools
import json
import os
import time

_setup = json.loads(os.environ["BENCH_SETUP"])
URL: str = _setup["url"]
SYNC: bool = _setup["handler"] == "sync"

# A drain reports only its first and last start, so the rest cost a counter and a set lookup.
_reported = frozenset(_setup["report"])
_starts = itertools.count(1)


def sync_noop(number: int) -> None:
    if not _reported or next(_starts) in _reported:
        _report(number)


async def async_noop(number: int) -> None:
    if not _reported or next(_starts) in _reported:
        _report(number)


def _report(number: int) -> None:
    os.write(1, f"@[{number},{time.monotonic()}]\n".encode())


noop = sync_noop if SYNC else async_noop
