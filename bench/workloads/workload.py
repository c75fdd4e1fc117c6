"""What a workload declares."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from bench.trial import Trial

JOBS_PER_CALL = 1000


@dataclass(frozen=True)
class Workload:
    name: str
    measure: Callable[[Trial], float]
    size: int
    targets: Mapping[str, float]  # by peer: Onward's figure divided by that peer's
    smaller_sizes: Mapping[str, int] = field(default_factory=dict)  # for peers that are slow at it
    handler: str = "async"
    unit: str = "jobs/s"
    lower_is_better: bool = False

    def size_for(self, side: str, scale: float) -> int:
        return max(2, round(self.smaller_sizes.get(side, self.size) * scale))
