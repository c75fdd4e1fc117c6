"""Where each queue runs. A peer is installed under .bench/ on first use or when its pins change."""

import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from bench.errors import BenchError

ROOT = Path(__file__).resolve().parent.parent
_REQUIREMENTS = ROOT / "bench" / "requirements"
_PEER_PYTHON = "3.12"  # the version on which the peers were pinned and tuned


@dataclass(frozen=True)
class Programs:
    producer: list[str]
    worker: list[str]
    variables: dict[str, str] = field(default_factory=dict)

    def runtime_version(self) -> str:
        return _run(self.worker[0], "--version").strip()


def this_environment(name: str) -> Programs:
    module = f"bench.adapters.{name}"
    return Programs(
        producer=[sys.executable, "-m", module, "produce"],
        worker=[sys.executable, "-m", "onward", "worker", f"{module}:app"],
    )


def python_environment(name: str) -> Programs:
    pins = _REQUIREMENTS / f"{name}.txt"

    def install(home: Path) -> None:
        _run(_find_python(), "-m", "venv", home)
        _run(home / "bin" / "python", "-m", "pip", "install", "--quiet", "-r", pins)

    python = _installed(name, pins, install) / "bin" / "python"
    adapter = [str(python), "-m", f"bench.adapters.{name}"]
    return Programs([*adapter, "produce"], [*adapter, "work"])


def node_environment(name: str) -> Programs:
    if not (shutil.which("node") and shutil.which("npm")):
        raise BenchError("Node.js and npm are not installed")

    def install(home: Path) -> None:
        shutil.copytree(_REQUIREMENTS / name, home)
        _run("npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund", cwd=home)

    home = _installed(name, _REQUIREMENTS / name / "package-lock.json", install)
    adapter = ["node", str(ROOT / "bench" / "adapters" / f"{name}.mjs")]
    variables = {"NODE_PATH": str(home / "node_modules")}
    return Programs([*adapter, "produce"], [*adapter, "work"], variables)


def _installed(name: str, pins: Path, install: Callable[[Path], None]) -> Path:
    home = ROOT / ".bench" / name
    receipt = home / "installed-pins"
    if not receipt.exists() or receipt.read_bytes() != pins.read_bytes():
        print(f"installing {name} into {home.relative_to(ROOT)}", file=sys.stderr)
        shutil.rmtree(home, ignore_errors=True)
        install(home)
        shutil.copyfile(pins, receipt)
    return home


def _find_python() -> str:
    """The peers' preferred Python if the machine has it, or else our own."""
    for candidate in _python_candidates():
        # A version manager's shim is on PATH even when it would refuse to run.
        if (
            subprocess.run([candidate, "-c", "import ensurepip"], capture_output=True).returncode
            == 0
        ):
            return candidate
    return sys.executable


def _python_candidates() -> Iterator[str]:
    if on_path := shutil.which(f"python{_PEER_PYTHON}"):
        yield on_path
    if shutil.which("pyenv"):
        versions = Path(_run("pyenv", "root").strip(), "versions")
        yield from map(os.fspath, sorted(versions.glob(f"{_PEER_PYTHON}.*/bin/python")))


def _run(*command: str | Path, cwd: Path = ROOT) -> str:
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    if done.returncode:
        raise BenchError(f"{' '.join(map(str, command))} failed:\n{done.stderr[-2000:]}")
    return done.stdout
