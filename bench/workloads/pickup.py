"""An idle worker's median delay, from the start of an enqueue call to the start of its job."""

import statistics
import time

from bench.trial import Trial
from bench.workloads.workload import Workload

_INTERVAL = 0.05


def pickup(trial: Trial) -> float:
    with trial.producer() as producer, trial.worker() as worker:
        producer.ask("single", 1)
        worker.next_report(timeout=60)
        time.sleep(1)  # it is up; let it go idle
        sent = producer.ask("paced", trial.size, _INTERVAL)
        started = dict(worker.next_report(timeout=60) for _ in sent)
    return 1000 * statistics.median(started[number] - at for number, at in enumerate(sent))


PICKUP = Workload(
    "pickup",
    pickup,
    size=100,
    targets={"graphile": 0.5, "pgqueuer": 0.5, "huey": 0.3},
    unit="ms",
    lower_is_better=True,
)
