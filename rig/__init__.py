"""Throwaway servers and network faults, shared by the tests, the benchmarks and the chaos runs."""

from rig.disk import CannotMount, SmallDisk
from rig.pgbouncer import PgBouncer, find_pgbouncer
from rig.postgres import Postgres, find_binaries
from rig.proxy import Proxy
from rig.waiting import wait_until

__all__ = [
    "CannotMount",
    "PgBouncer",
    "Postgres",
    "Proxy",
    "SmallDisk",
    "find_binaries",
    "find_pgbouncer",
    "wait_until",
]
