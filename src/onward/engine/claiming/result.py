"""What a claim took, and what it tells the worker about where and when to claim next."""

from dataclasses import dataclass, field

from onward.engine.claiming.claim import Claimed
from onward.engine.limits.candidates import Candidate, Position
from onward.engine.limits.rates import Window


@dataclass(slots=True)
class ClaimResult:
    jobs: list[Claimed]
    #: What the jobs took at rates. The worker must record when they start.
    windows: list[Window] = field(default_factory=list)
    #: The queues in which jobs were woken.
    woken: set[str] = field(default_factory=set)
    #: How many jobs were moved out of the way, and how many were passed over because of a lock.
    set_aside: int = 0
    locked: int = 0
    met_locked_key: bool = False
    #: The jobs that a large claim left at the head of the queue although their keys are full.
    blocked: list[Candidate] = field(default_factory=list)
    #: Whether the last job that could start must not be prefetched.
    needs_slot: bool = False
    #: Whether the queue has no further job that the worker could start.
    saw_all: bool = True
    #: Whether the one statement of `claim.take` would have been enough.
    is_plain: bool = False
    met_keys: bool = False
    met_woken: bool = False
    #: Where the next claim may begin.
    position: Position | None = None
    next_release_in: float | None = None
