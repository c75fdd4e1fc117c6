"""Keeps work and faults in step, through numbers in a file that all processes map."""

import mmap
from pathlib import Path

from chaos.settings import PRODUCERS


class Dials:
    def __init__(self, folder: Path) -> None:
        size = 8 * (1 + 2 * PRODUCERS)
        with (folder / "dials").open("a+b") as file:
            file.truncate(size)
            self._numbers = memoryview(mmap.mmap(file.fileno(), size)).cast("d")

    @property
    def allowed(self) -> float:
        """The share of the orders that producers may have placed by now."""
        return self._numbers[0]

    @allowed.setter
    def allowed(self, share: float) -> None:
        self._numbers[0] = share

    @property
    def progress(self) -> float:
        """The share of its orders that the slowest producer has placed."""
        return min(self._numbers[1 : 1 + PRODUCERS])

    def set_progress(self, producer: int, share: float) -> None:
        self._numbers[1 + producer] = share

    def take_turn(self, producer: int) -> int:
        """Counts from 0 across a producer's lives, so that no order is placed twice."""
        place = 1 + PRODUCERS + producer
        self._numbers[place] += 1
        return int(self._numbers[place]) - 1
