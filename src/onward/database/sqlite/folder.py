"""What SQLite lacks, kept in a folder beside its file: wake-ups, life locks and write times.

Nothing in the folder is data. If it is lost, polling and the lease take over.
"""

import errno
import fcntl
import math
import os
import secrets
import select
import struct
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from io import FileIO

from onward.clock import monotonic
from onward.database.dialect import Audience, Signal

# An application's busy handler retries 25 ms apart at first, so it finds a gap of this length.
WRITE_FOR = 0.070
PAUSE_FOR = 0.026
#: Workers that write for less than this share of the time leave room enough without a pause.
LIGHT_SHARE = 0.4
_WRITES = struct.Struct("ddd")


class Folder:
    def __init__(self, database: str) -> None:
        self._database = database
        self._path = f"{database}-onward"

    def _create(self, name: str, *, pipe: bool = False) -> FileIO:
        """Whoever may write to the database may use the file, whatever the umask."""
        database = os.stat(self._database)
        mode = database.st_mode & 0o666
        path = f"{self._path}/{name}"
        with suppress(FileExistsError):
            os.mkdir(self._path)
            _share(self._path, mode | (mode & 0o444) >> 2, database)
        if pipe:
            os.mkfifo(path, mode)
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NONBLOCK | os.O_NOFOLLOW, mode)
        _share(descriptor, mode, database)
        return FileIO(descriptor, "r+")

    def send(self, signals: Iterable[Signal]) -> None:
        try:
            names = os.listdir(self._path)
        except OSError:
            return
        for name in names:
            lines = [f"{text}\n".encode() for to, text in signals if name.startswith(to)]
            if lines:
                _write_lines(f"{self._path}/{name}", lines)

    def receiver(self, audience: Audience) -> "Pipe":
        name = f"{audience}-{secrets.token_hex(8)}"
        # Senders remove pipes that nobody reads, so this one gets its name only once it is open.
        file = self._create(f"new-{name}", pipe=True)
        os.rename(f"{self._path}/new-{name}", f"{self._path}/{name}")
        return Pipe(f"{self._path}/{name}", file)

    def lock(self, worker_id: int) -> "FileLock":
        name = f"life-{worker_id}"
        # It gets its name only once it is locked, or it would look like a dead worker's.
        file = self._create(f"new-{name}")
        fcntl.flock(file, fcntl.LOCK_EX)
        os.rename(f"{self._path}/new-{name}", f"{self._path}/{name}")
        return FileLock(f"{self._path}/{name}", file)

    def may_be_locked(self, worker_id: int) -> bool:
        try:
            with open(f"{self._path}/life-{worker_id}", "rb", buffering=0) as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except OSError:
            # A missing or unreadable file proves nothing.
            return True
        return False

    def remove_lock(self, worker_id: int) -> None:
        with suppress(OSError):
            os.unlink(f"{self._path}/life-{worker_id}")

    @cached_property
    def _writes(self) -> FileIO:
        """All workers' writes since the last gap: their start, their total time and their end."""
        return self._create("turns")

    def _since_last_gap(self, now: float) -> tuple[float, float, float]:
        with suppress(OSError, struct.error):
            began, written, ended = _WRITES.unpack(os.pread(self._writes.fileno(), _WRITES.size, 0))
            # Shorter gaps do not add up, since a sleeping writer may miss them all. A time in the
            # future was written before a reboot.
            if now - PAUSE_FOR < ended <= monotonic():
                return began, written, ended
        return now, 0.0, now

    def pause_owed(self) -> float:
        now = monotonic()
        began, _, ended = self._since_last_gap(now)
        return ended + PAUSE_FOR - now if ended - began >= WRITE_FOR else 0

    def note_writing(self, since: float) -> None:
        now = monotonic()
        began, written, _ = self._since_last_gap(since)
        written += now - since
        if now - began >= WRITE_FOR and written < LIGHT_SHARE * (now - began):
            began, written = since, now - since
        with suppress(OSError):
            os.pwrite(self._writes.fileno(), _WRITES.pack(began, written, now), 0)


def _share(file: str | int, mode: int, database: os.stat_result) -> None:
    with suppress(PermissionError):
        os.chmod(file, mode)
        os.chown(file, database.st_uid if os.geteuid() == 0 else -1, database.st_gid)


def _write_lines(path: str, lines: list[bytes]) -> None:
    try:
        # Opened for writing alone, a pipe says whether anyone reads it.
        descriptor = os.open(path, os.O_WRONLY | os.O_NONBLOCK | os.O_NOFOLLOW)
    except OSError as error:
        if error.errno == errno.ENXIO:
            with suppress(OSError):
                os.unlink(path)
        return
    try:
        together = b"".join(lines)
        for data in [together] if len(together) <= select.PIPE_BUF else lines:
            os.write(descriptor, data)
    except OSError:
        pass  # A full pipe wakes its reader anyway.
    finally:
        os.close(descriptor)


class _OpenFile:
    def __init__(self, path: str, file: FileIO) -> None:
        self._path = path
        self._file = file

    def fileno(self) -> int:
        return self._file.fileno()

    def close(self) -> None:
        with suppress(OSError):
            os.unlink(self._path)
        self._file.close()


class Pipe(_OpenFile):
    _unfinished = b""

    def read_at(self) -> float:
        return math.inf

    def read(self) -> list[str]:
        *lines, self._unfinished = (self._unfinished + (self._file.read(65536) or b"")).split(b"\n")
        return [line.decode(errors="replace") for line in lines]

    def check(self) -> list[str]:
        os.stat(self._path)
        return []


class FileLock(_OpenFile):
    def is_held(self) -> bool:
        return os.path.exists(self._path)

    def release(self) -> None:
        self.close()

    def disown(self) -> None:
        self._file.close()
