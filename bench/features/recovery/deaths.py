"""Each function kills a worker under a job, and returns the seconds until the job starts again."""

import os
import random
import signal
import time

from rig import PgBouncer, Postgres

from . import tasks
from .scene import Scene

LONG_JOB = tasks.work.bind("job", 600)


def _strike(scene: Scene, number: signal.Signals) -> float:
    victim = scene.wait_for_start("job").pid
    # At any point of the watchers' one-second round.
    time.sleep(random.random())
    struck_at = time.time()
    os.kill(victim, number)
    return struck_at


def supervised(server: Postgres | None, processes: int) -> float:
    with Scene(server) as scene:
        scene.worker("--processes", str(processes), registers=processes)
        scene.enqueue(LONG_JOB)
        struck_at = _strike(scene, signal.SIGKILL)
        return scene.wait_for_start("job", 2).at - struck_at


def replaced_by_namesake(server: Postgres | None) -> float:
    """Counted from the launch of the new process, so with Python's start and the imports."""
    with Scene(server) as scene:
        scene.enqueue(LONG_JOB)
        old = scene.worker()
        scene.wait_for_start("job")
        old.kill()
        old.wait()
        launched_at = time.time()
        scene.worker()
        return scene.wait_for_start("job", 2).at - launched_at


def seen_by_another(database: Postgres | str | None, number: signal.Signals) -> float:
    with Scene(database) as scene:
        scene.enqueue(LONG_JOB)
        scene.worker("--instance-id", "victim")
        scene.wait_for_start("job")
        scene.worker("--instance-id", "survivor")
        struck_at = _strike(scene, number)
        return scene.wait_for_start("job", 2).at - struck_at


def killed_behind_a_pooler(server: Postgres) -> float:
    with PgBouncer(server) as pooler:
        return seen_by_another(pooler.url_for(server.create_database()), signal.SIGKILL)
