"""A thread in each process that notes when it was not running, and ends it with the director."""

import os
import threading
import time
from pathlib import Path

from chaos import record

EVERY = 0.1
WORTH_NOTING = 0.4


def start() -> None:
    """The file that it leaves tells the director that this process is up."""
    threading.Thread(target=_beat, daemon=True).start()
    Path(os.environ[record.FOLDER], f"{os.environ[record.LIFE]}.up").touch()


def _beat() -> None:
    while os.getppid() == int(os.environ[record.DIRECTOR]):
        since = time.time()
        time.sleep(EVERY)
        if time.time() - since > WORTH_NOTING:
            record.note(record.Stalled(os.environ[record.LIFE], since))
    os._exit(1)
