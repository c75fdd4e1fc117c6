"""One side on one empty database: all that a workload has to work with."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field

from bench.databases import Database
from bench.environments import Programs
from bench.process import Process
from bench.shape import Shape
from bench.sides import ONWARD, Side


@dataclass(frozen=True)
class Trial:
    side: Side
    programs: Programs
    database: Database
    handler: str
    size: int
    shape: Shape = field(default_factory=Shape)

    @contextmanager
    def producer(self) -> Iterator[Process]:
        """A connected producer, with the queue's tables in place."""
        with Process("producer", self.programs.producer, self._variables()) as producer:
            producer.ask("install")
            yield producer

    def worker(self, report: Sequence[int] = ()) -> Process:
        """A worker that reports every job's start, or only these, counting from 1."""
        command = self.programs.worker
        if self.side is ONWARD and self.shape.concurrency:
            command = [*command, f"--concurrency={self.shape.concurrency}"]
        return Process("worker", command, self._variables(report))

    def has_unfinished_jobs(self) -> bool:
        if self.side.unfinished is None:
            return False
        query = f"SELECT 1 FROM {self.side.unfinished} LIMIT 1"
        return bool(self.database.connection.execute(query).fetchall())

    def _variables(self, report: Sequence[int] = ()) -> dict[str, str]:
        setup = {"url": self.database.url, "handler": self.handler, "report": report}
        setup["shape"] = asdict(self.shape)
        return self.programs.variables | {"BENCH_SETUP": json.dumps(setup)}
