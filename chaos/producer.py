"""A producer process: `python -m chaos.producer NUMBER SETTINGS`."""

import os
import signal
import sys
import time
from pathlib import Path

import msgspec

from chaos import pulse, record, workload
from chaos.dials import Dials
from chaos.order import Order
from chaos.settings import PRODUCERS, Settings


def produce(producer: int, settings: Settings) -> None:
    dials = Dials(Path(os.environ[record.FOLDER]))
    orders = workload.plan(settings)
    pulse.announce()
    while (number := producer + PRODUCERS * dials.take_turn(producer)) < len(orders):
        dials.set_progress(producer, number / len(orders))
        while dials.allowed < number / len(orders):
            time.sleep(0.01)
        orders[number](Order(settings.seed, number))
    dials.set_progress(producer, 1)
    # An exit is always a failure, so it waits to be killed.
    signal.pause()


if __name__ == "__main__":
    produce(int(sys.argv[1]), msgspec.json.decode(sys.argv[2], type=Settings))
