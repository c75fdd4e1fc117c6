"""One worker empties a backlog: from the first job's start until the database shows none left."""

import time
from dataclasses import replace

from bench.trial import Trial
from bench.workloads.workload import JOBS_PER_CALL, Workload


def drain(trial: Trial) -> float:
    with trial.producer() as producer:
        producer.ask("bulk", trial.size, JOBS_PER_CALL)
        trial.database.connection.execute("ANALYZE")
        with trial.worker(report=[1, trial.size]) as worker:
            _, began = worker.next_report(timeout=60)
            # Asleep until the last job starts, the harness takes no time from the worker.
            worker.next_report()
            deadline = time.monotonic() + 60
            while trial.has_unfinished_jobs():
                if time.monotonic() > deadline:
                    raise worker.failure("started every job, but some never finished")
                time.sleep(0.005)
            ended = producer.ask("now")  # on some systems each runtime has its own clock
        producer.ask("verify", trial.size)
    return trial.size / (ended - began)


ASYNC = Workload(
    "drain-async",
    drain,
    size=100_000,
    smaller_sizes={"huey": 10_000, "celery": 5_000, "procrastinate": 3_000},
    targets={"graphile": 2, "pgqueuer": 4, "huey": 15},
)
SYNC = replace(ASYNC, name="drain-sync", handler="sync")
