"""The shards that a call covers: all of an app's, or some."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any, TypeVar

from onward.errors import DatabaseUnavailable, InvalidArgument, ShardUnavailable
from onward.shards import threads
from onward.shards.router import Router
from onward.shards.shard import PATIENCE, Shard, missing

T = TypeVar("T")

_by_place = attrgetter("place")


@dataclass(frozen=True)
class Selection:
    router: Router
    #: None for all.
    names: tuple[str, ...] | None = None
    #: Those that were found missing, if the caller has chosen to go on without them.
    absent: Mapping[str, str] = field(default_factory=dict)

    def shards(self) -> list[Shard]:
        layout = self.router.layout
        shards = layout.current() if self.names is None else map(layout.named, self.names)
        return sorted((it for it in shards if it.shard not in self.absent), key=_by_place)

    def split(self, patience: float = PATIENCE) -> tuple[list[Shard], dict[str, str]]:
        """Those that answer, and the others with their reasons."""
        shards = self.shards()
        gone = self.router.layout.gone() if self.names is None else {}
        down = {name: why for name, why in gone.items() if name not in self.absent}
        down |= missing(shards, patience)
        return [shard for shard in shards if shard.shard not in down], down

    @property
    def default(self) -> Shard | None:
        """Where a narrowed app puts a job that names no shard."""
        return min(map(self.router.layout.named, self.names or ()), key=_by_place, default=None)

    def holder(self, given: Any) -> Shard:
        """The shard with this job or batch. For an id of no shard, any, which will not find it."""
        shard = self.router.holder(given)
        return self.checked(shard) if shard else next(iter(self.shards()), self.router.first)

    def checked(self, shard: Shard) -> Shard:
        if shard.shard in self.absent:
            raise ShardUnavailable({shard.shard: self.absent[shard.shard]})
        if self.names is not None and shard.shard not in self.names:
            chosen = ", ".join(self.names)
            raise InvalidArgument(f"that is on the shard {shard.shard!r}, and not on {chosen}")
        return shard

    def read(self, work: Callable[[Shard], T]) -> dict[Shard, T]:
        """Raises if any is missing, since an answer without it would mislead."""
        shards, down = self.split()
        if down or not shards:
            raise ShardUnavailable(down or self.absent)
        found, lost = _attempt(work, shards, together=True)
        if lost:
            raise ShardUnavailable(lost)
        return found

    def read_some(self, work: Callable[[Shard], T]) -> tuple[dict[Shard, T], dict[str, str]]:
        """The answers of the shards that are up, and the others with their reasons."""
        shards, down = self.split()
        found, lost = _attempt(work, shards, together=True)
        return found, {**self.absent, **down, **lost}

    def write(
        self, work: Callable[[Shard], T], done: Callable[[list[T]], str] = lambda _: "It was done"
    ) -> list[T]:
        """Run on each shard that is up, and then raise if any is missing.

        It stays in this thread, to join the caller's transactions. `done` words the error.
        """
        shards, down = self.split()
        found, lost = _attempt(work, shards, together=False)
        if down or lost or not shards:
            names = ", ".join(shard.shard for shard in found)
            outcome = f"{done(list(found.values()))} on {names}" if found else ""
            raise ShardUnavailable(down | lost or self.absent, outcome)
        return list(found.values())


def _attempt(
    work: Callable[[Shard], T], shards: list[Shard], *, together: bool
) -> tuple[dict[Shard, T], dict[str, str]]:
    found: dict[Shard, T] = {}
    lost: dict[str, str] = {}

    def attempt(shard: Shard) -> None:
        try:
            found[shard] = work(shard)
        except DatabaseUnavailable as error:
            lost[shard.shard] = str(error)

    if together and shards[1:] and not shards[0].is_lent_by_a_test:
        threads.side_by_side(attempt, shards)
    else:
        for shard in shards:
            attempt(shard)
    return {shard: found[shard] for shard in shards if shard in found}, lost
