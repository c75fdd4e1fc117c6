"""What a workload declares."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from bench.shape import Shape
from bench.sides import ONWARD, Side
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
    shape: Shape = field(default_factory=Shape)
    peers: tuple[str, ...] | None = None  # those that can run it, if not all

    def suits(self, side: Side) -> bool:
        return side is ONWARD or self.peers is None or side.name in self.peers

    def size_for(self, side: str, scale: float) -> int:
        return max(2, round(self.smaller_sizes.get(side, self.size) * scale))
