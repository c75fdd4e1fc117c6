"""Notes which running jobs are inside a call to which shard, for when that shard goes down."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from onward.clock import monotonic
from onward.database import bridge
from onward.database.context import Context
from onward.database.database import Database
from onward.database.dialect import Mode
from onward.database.retry_policy import CALLER, RetryPolicy
from onward.database.transaction import Transaction
from onward.workflows.run import Run, current

T = TypeVar("T")


@dataclass(eq=False, slots=True)
class ShardCall:
    run: Run
    shard: Context
    since: float


#: The calls under way, each with a list that settles a race without a lock. A worker that wants to
#: lend the job's slot appends the function that takes it back, and the call appends None as it
#: ends. The first entry wins.
open_calls: dict[ShardCall, list[Callable[[], None] | None]] = {}


class WatchedDatabase(Database):
    def run(
        self,
        operation: str,
        work: Callable[[Transaction], T],
        mode: Mode = Mode.WRITE,
        retry_policy: RetryPolicy = CALLER,
    ) -> T:
        if (run := current.get(None)) is None:
            return super().run(operation, work, mode, retry_policy)
        call = ShardCall(run, self.context, monotonic())
        loan = open_calls[call] = []
        try:
            return super().run(operation, work, mode, retry_policy)
        finally:
            del open_calls[call]
            loan.append(None)
            if take_back := loan[0]:
                bridge.off_loop(take_back)
