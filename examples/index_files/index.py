"""Index a folder's files, a job for each, and kill the worker halfway to show that none is lost.

python examples/index_files/index.py [FOLDER] [--output index.jsonl]
"""

import argparse
import hashlib
import json
import os
import re
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from onward import Abort, App, Batch, current_job

app = App()  # The worker finds the database in ONWARD_URL.

PASSED_OVER = {"__pycache__", "site-packages", "dist-packages", ".git", ".venv", "node_modules"}
WORD = re.compile(r"[^\W\d]\w{3,}")
BLOCK = 1024 * 1024


@dataclass
class Entry:
    name: str
    size: int
    lines: int
    sha256: str
    keywords: list[str]


@dataclass
class Summary:
    files: int
    size: int
    lines: int
    copies: int
    longest: Entry | None


@app.task
def index_file(path: Path | bytes, pause: float) -> Entry:
    time.sleep(pause)
    digest, words, size, lines = hashlib.sha256(), Counter[str](), 0, 0
    try:
        with open(path, "rb") as file:
            while block := file.read(BLOCK) + file.readline(BLOCK):
                digest.update(block)
                size += len(block)
                if b"\0" not in block:
                    lines += block.count(b"\n")
                    words.update(WORD.findall(block.decode(errors="replace").lower()))
    except (PermissionError, FileNotFoundError) as error:
        raise Abort(str(error)) from error  # Trying again would not help.
    name = os.fsencode(path).decode(errors="backslashreplace")
    return Entry(name, size, lines, digest.hexdigest(), [word for word, _ in words.most_common(10)])


@app.task
def summarise() -> Summary:
    """Runs once, when every member of its batch has ended."""
    batch = current_job().batch
    assert batch is not None
    entries = entries_of(batch)
    contents = [entry.sha256 for entry in entries if entry.size]
    return Summary(
        files=len(entries),
        size=sum(entry.size for entry in entries),
        lines=sum(entry.lines for entry in entries),
        copies=len(contents) - len(set(contents)),
        longest=max(entries, key=lambda entry: entry.lines, default=None),
    )


def entries_of(batch: Batch) -> list[Entry]:
    return [job.result() for job in batch.jobs("succeeded")]


def files_in(folder: Path) -> Iterator[Path | bytes]:
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(set(folders) - PASSED_OVER)
        for path in (Path(parent, name) for name in sorted(names)):
            if os.path.isfile(path) and not os.path.islink(path):
                # A name that is not valid text can be stored only as bytes.
                yield path if str(path).isprintable() else bytes(path)


class Worker:
    """`onward worker`, in a process of its own."""

    def __init__(self, url: str) -> None:
        command = ["-m", "onward", "worker", f"{__file__}:app", "--log-level=critical"]
        self.process = subprocess.Popen(
            [sys.executable, *command], env={**os.environ, "ONWARD_URL": url}
        )

    def require_alive(self) -> None:
        if self.process.poll() is not None:
            sys.exit(f"the worker exited with status {self.process.returncode}")

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def close(self) -> None:
        self.process.terminate()
        self.process.wait()


def watch(batch: Batch, worker: Worker, progress: Progress, until: float) -> None:
    while batch.progress < until:
        worker.require_alive()
        with suppress(TimeoutError):
            batch.wait(0.05)
        progress.update(progress.task_ids[0], completed=batch.total - batch.pending)


def run(url: str, folder: Path, pause: float, console: Console) -> tuple[Batch, Summary]:
    with app.batch(on_finish=summarise.bind()) as batch:
        batch.add(index_file.bind(path, pause) for path in files_in(folder))
    say(console, f"Stored a batch of {batch.total:,} jobs, one for each file in {folder}")

    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with Progress(*columns, console=console) as progress:
        progress.add_task("Indexing", total=batch.total)
        with closing(Worker(url)) as worker:
            watch(batch, worker, progress, until=0.5)
            worker.kill()
        held = app.jobs.count(state="running", batch=batch.id)
        done = batch.refresh().total - batch.pending
        say(console, f"Killed the worker with SIGKILL: {done:,} jobs done, {held:,} in its hands")
        with closing(Worker(url)) as worker:
            say(console, "Started another worker")
            watch(batch, worker, progress, until=1)
            [callback] = app.jobs.list(task=summarise)
            return batch, callback.result(timeout=600)


def report(batch: Batch, summary: Summary, seconds: float, console: Console) -> None:
    recovered = sum(bool(job.errors) for job in batch.jobs("succeeded"))
    say(console, f"Indexed {summary.files:,} of {batch.total:,} files in {seconds:.1f} s")
    say(console, f"  recovered  {recovered:,} jobs of the killed worker")
    say(console, f"  size       {summary.size:,} bytes, {summary.lines:,} lines")
    say(console, f"  copies     {summary.copies:,} files repeat another")
    if longest := summary.longest:
        say(console, f"  longest    {longest.name}, {longest.lines:,} lines")
        say(console, f"  its words  {', '.join(longest.keywords[:5])}")
    for job in batch.jobs("failed"):
        say(console, f"  failed     {job.errors[-1].message}")


def say(console: Console, text: str) -> None:
    """File names are shown as text, whatever markup or control characters they hold."""
    shown = "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
    console.print(shown, markup=False, emoji=False, highlight=False, soft_wrap=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    standard_library = sysconfig.get_path("stdlib")
    parser.add_argument(
        "folder", nargs="?", type=Path, default=standard_library, help="default: %(default)s"
    )
    parser.add_argument("--output", type=Path, help="write the index here, a JSON line per file")
    parser.add_argument("--pause", type=float, default=0, help="extra seconds for each file")
    options = parser.parse_args()
    if not options.folder.is_dir():
        parser.error(f"{options.folder} is not a folder")
    if options.output and not options.output.parent.is_dir():
        parser.error(f"{options.output.parent} is not a folder")
    if not 0 <= options.pause <= 3600:
        parser.error("--pause takes 0 to 3600 seconds")

    console, started = Console(), time.monotonic()
    with tempfile.TemporaryDirectory(prefix="onward-demo-") as scratch, closing(app):
        url = f"sqlite:///{scratch}/jobs.db"
        app.configure(url)
        batch, summary = run(url, options.folder.resolve(), options.pause, console)
        report(batch, summary, time.monotonic() - started, console)
        if options.output:
            lines = (f"{json.dumps(asdict(entry))}\n" for entry in entries_of(batch))
            options.output.write_text("".join(lines))
    sys.exit(1 if batch.failed else 0)


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit(130)
