"""The clock for all of Onward's deadlines and intervals."""

import time
from collections.abc import Callable
from functools import partial

#: Not `time.monotonic`, which freezegun stops and sets to its own date, in every module.
monotonic: Callable[[], float] = partial(time.clock_gettime, time.CLOCK_MONOTONIC)

#: SQLite's clock counts whole milliseconds, so a time from the database may be this much behind.
DATABASE_CLOCK_STEP = 0.001
