"""A small disk that can be filled."""

import errno
import subprocess
import tempfile
from pathlib import Path
from typing import Self


class CannotMount(RuntimeError):
    """Mounting takes Linux and root, and most containers refuse it even then."""


class SmallDisk:
    """A tmpfs at `path`, as long as its `with` block lasts."""

    def __init__(self, megabytes: int) -> None:
        self._options = f"size={megabytes}m,mode=1777"

    def __enter__(self) -> Self:
        self.path = Path(tempfile.mkdtemp(prefix="onward-disk-"))
        command = ["mount", "-t", "tmpfs", "-o", self._options, "tmpfs", str(self.path)]
        mounted = subprocess.run(command, capture_output=True, text=True)
        if mounted.returncode:
            self.path.rmdir()
            raise CannotMount(mounted.stderr.strip())
        return self

    def __exit__(self, *exc_info: object) -> None:
        subprocess.run(["umount", "--lazy", self.path], check=True)
        self.path.rmdir()

    def fill(self) -> None:
        with (self.path / "ballast").open("ab", buffering=0) as ballast:
            try:
                while True:
                    ballast.write(bytes(1 << 20))
            except OSError as error:
                if error.errno != errno.ENOSPC:
                    raise

    def free(self) -> None:
        (self.path / "ballast").unlink()
