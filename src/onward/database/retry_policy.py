"""How long a transaction is retried, and what it waits for."""

import threading
from dataclasses import dataclass, field

from onward.clock import monotonic


class Abandoned(BaseException):
    """The transaction passed its deadline or was called off. No hook can swallow this."""


@dataclass(frozen=True, slots=True)
class RetryPolicy:
    #: Seconds after which retries end. Workers never give up.
    give_up_after: float = 30.0
    #: The pause between retries doubles up to this.
    longest_wait: float = 2.0
    #: Seconds without a reply after which a connection counts as lost.
    silence: float = 120.0
    #: Whether doing the work twice is harmless, so that a lost commit reply may be retried.
    repeatable: bool = False
    #: A worker's own bookkeeping: never queues for a pooled connection, and on SQLite leaves
    #: gaps for the application's writers.
    background: bool = False
    #: Such as a heartbeat: on SQLite it leaves no gap, and does not queue behind other threads.
    urgent: bool = False
    #: Whether `{lock}` waits for a row's holder. If not, `RowHeld` is raised and nothing retried.
    patient: bool = True
    #: Who is working, for the log.
    context: str = ""
    #: Once set, retries end; with a deadline, so does the running statement.
    called_off: threading.Event = field(default_factory=threading.Event)
    #: A `monotonic()` at which the transaction is abandoned, whatever it is doing.
    deadline: float | None = None

    def is_over(self) -> bool:
        return self.deadline is not None and (
            self.called_off.is_set() or monotonic() >= self.deadline
        )


CALLER = RetryPolicy()
REPEATABLE = RetryPolicy(repeatable=True)
