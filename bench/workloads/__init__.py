"""The workloads, in the order in which they run."""

from bench.workloads import drain, enqueue, pickup, shapes
from bench.workloads.workload import Workload

WORKLOADS: tuple[Workload, ...] = (
    drain.ASYNC,
    drain.SYNC,
    enqueue.BULK,
    enqueue.SINGLE,
    pickup.PICKUP,
    *shapes.ALL,
)
