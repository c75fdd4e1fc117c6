"""The Python blocks of each page run in order, as one module in an empty folder.

A block that cannot run so opens with the fence ```python notest.
"""

import ast
import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^( *)```(?P<kind>[^\n]*)\n(?P<code>.*?)^\1```", re.MULTILINE | re.DOTALL)


def program(page):
    """The page's code, each line under the number that it has in the page."""
    text = page.read_text()
    lines = []
    for block in BLOCK.finditer(text):
        if block["kind"].strip() == "python":
            lines += [""] * (text.count("\n", 0, block.start("code")) - len(lines))
            lines += textwrap.dedent(block["code"]).splitlines()
    return "\n".join(lines)


def definitions(source):
    """What a worker's process should find on import: the app and its tasks, with nothing run."""
    names = set()

    def only_defines(node):
        if isinstance(node, ast.Assign | ast.AnnAssign):
            parts = list(ast.walk(node.value))
            called = [ast.unparse(part.func) for part in parts if isinstance(part, ast.Call)]
            if called:
                return called[0].endswith(("App", "Path", "getLogger"))
            return {part.id for part in parts if isinstance(part, ast.Name)} <= names
        return isinstance(
            node,
            ast.Import | ast.ImportFrom | ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef,
        )

    kept = []
    for node in filter(only_defines, ast.parse(source).body):
        kept.append(ast.unparse(node))
        names.update(re.findall(r"\w+", kept[-1]))
    return "\n".join(kept)


def run(page, folder):
    source = program(page)
    (folder / "shop.py").write_text(definitions(source))
    launcher = f"""
import importlib.util, sys
module = sys.modules["shop"] = importlib.util.module_from_spec(importlib.util.find_spec("shop"))
exec(compile(sys.stdin.read(), {str(page)!r}, "exec"), vars(module))
"""
    return subprocess.run(
        [sys.executable, "-B", "-c", launcher],
        input=source,
        cwd=folder,
        env={**os.environ, "ONWARD_URL": f"sqlite:///{folder}/jobs.db"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=90,
    )


@pytest.mark.parametrize("page", list(filter(program, PAGES)), ids=lambda page: page.stem)
def test_the_examples_of_a_page_run(page, tmp_path):
    finished = run(page, tmp_path)
    assert finished.returncode == 0, finished.stdout


def test_a_broken_example_is_reported_with_its_line(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "```python notest\nskipped\n```\n```python\nn = 0\n```\n```python\n1 / n\n```\n"
    )
    finished = run(page, tmp_path)
    assert finished.returncode == 1
    assert 'page.md", line 8' in finished.stdout
    assert "ZeroDivisionError" in finished.stdout


def test_an_example_may_run_a_task_in_a_process_of_its_own(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("""
- A list item:

  ```python
  import os, onward
  app = onward.App()

  @app.task(isolated=True)
  def where():
      return os.getpid()

  job = where.enqueue()
  with app.worker():
      assert job.result(60) != os.getpid()
  assert app.jobs.count() == 1
  ```
""")
    finished = run(page, tmp_path)
    assert finished.returncode == 0, finished.stdout
