"""Starts an example by its one command, as a user would."""

import re
import signal
import socket
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

from rig import wait_until

EXAMPLES = Path(__file__).parents[2] / "examples"


@contextmanager
def serving(project, name, env=None):
    """Yields a browser and the password that was printed. Ctrl+C must then end it all."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    process = project.start(EXAMPLES / name / "run.py", "--port", port, env=env)

    def is_up():
        assert process.poll() is None, process.output()
        with suppress(httpx.TransportError):
            return browser.get("/")

    with httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=60) as browser:
        try:
            wait_until(is_up, timeout=90, what="the shop")
            yield browser, re.search(r"password (\S+)", process.output())[1], process
        finally:
            process.send_signal(signal.SIGINT)
            status = process.wait(60)
    assert status == 0 and "has stopped" in process.output(), process.output()
    assert "Traceback" not in process.output()
