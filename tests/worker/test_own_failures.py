"""Whatever fails in the worker itself, every job ends or the process does."""

import itertools
import json
import logging
import threading

import pytest

import onward
from rig import wait_until
from tests.hooks.kit import ENDLESS
from tests.support import sql
from tests.worker.support import messages, wait_for_output

LEAKS = """
import resource

leaked = []

def use_up_descriptors():
    resource.setrlimit(resource.RLIMIT_NOFILE, (200, 200))
    try:
        while True:
            leaked.append(os.open(os.devnull, os.O_RDONLY))
    except OSError:
        print("used up", flush=True)

@app.task(retry=Retry(attempts=1))
def reads() -> int:
    open(__file__).close()
    return os.getpid()

@app.task(timeout=60, retry=Retry(attempts=1))
def apart(): ...

@app.task(retry=Retry(attempts=1))
async def awaits(): ...
"""


def test_jobs_that_start_while_descriptors_are_short_succeed_afterwards(project):
    shop = project.write(
        LEAKS
        + """
@app.task
def borrows():
    use_up_descriptors()
    hold("descriptors")
    while leaked:
        os.close(leaked.pop())
"""
    )
    worker = project.worker()
    shop.borrows.enqueue()
    wait_for_output(worker, "used up")
    jobs = [task.enqueue() for task in (shop.apart, shop.awaits, shop.reads) * 3]
    wait_for_output(worker, "claims no jobs meanwhile")
    # A run whose error comes just as the shortage ends cannot be told from one that is at fault.
    wait_until(lambda: shop.app.jobs.count(state="running") == 1, 60)

    project.release("descriptors")

    assert [(job.wait(30).state, job.attempt) for job in jobs] == [("succeeded", 1)] * 9
    assert "replacing" not in worker.output()


def test_process_that_has_leaked_its_descriptors_fails_no_job_and_is_replaced(project):
    shop = project.write(LEAKS + "leaks = app.task(use_up_descriptors)")
    leak = shop.leaks.enqueue()
    jobs = shop.app.enqueue_many([shop.reads.bind()] * 20)

    worker = project.worker("--concurrency", 1, "--burst")

    assert worker.wait(60) == 0
    assert {(job.refresh().state, job.attempt) for job in [leak, *jobs]} == {("succeeded", 1)}
    assert "run out of file descriptors" in worker.output()


@pytest.mark.parametrize("kind", ["sync", "async"])
def test_job_for_which_no_thread_can_be_started_runs_later(app, monkeypatch, kind):
    async def awaits(): ...

    task = app.task(awaits if kind == "async" else lambda: None, name="work")
    start, refused = threading.Thread.start, []

    def start_unless_first(thread):
        if thread.name in ("onward-slot", "onward-loop") and not refused:
            refused.append(thread)
            raise RuntimeError("can't start new thread")
        start(thread)

    monkeypatch.setattr(threading.Thread, "start", start_unless_first)
    with app.worker(concurrency=1):
        job = task.enqueue().wait(20)

    assert (job.state, job.attempt, job.errors, len(refused)) == ("succeeded", 1, [], 1)


@pytest.mark.parametrize("failing", range(4))
def test_worker_that_cannot_start_one_of_its_threads_leaves_none_running(app, monkeypatch, failing):
    app.migrate()
    start, count = threading.Thread.start, itertools.count()

    def start_or_fail(thread):
        if thread.name != "onward-signals" and next(count) == failing:
            raise RuntimeError("can't start new thread")
        start(thread)

    monkeypatch.setattr(threading.Thread, "start", start_or_fail)
    with pytest.raises(RuntimeError, match="new thread"):
        app.worker().start()

    assert app.workers.list() == []


def test_log_handler_that_raises_strands_no_job(app):
    class Broken(logging.Handler):
        def emit(self, record):
            if "raised" in record.msg or "failed" in record.msg:
                raise MemoryError

    errors = [KeyError()]

    @app.task(retry=onward.Retry(delay=0))
    def work():
        if errors:
            raise errors.pop()

    logging.getLogger("onward").addHandler(handler := Broken())
    try:
        with app.worker(concurrency=1, grace=0):
            assert work.enqueue().wait(20).state == "succeeded"
    finally:
        logging.getLogger("onward").removeHandler(handler)


# Fails the first call of each target.
SABOTAGE = """
import builtins, pkgutil

@app.task(retry=Retry(delay=0))
def plain() -> int:
    return 1

@app.task(retry=Retry(delay=0))
async def awaits() -> int:
    return 1

@app.task(retry=Retry(delay=0), timeout=60)
def apart() -> int:
    return 1

@app.task(retry=Retry(delay=0))
def raises_once() -> int:
    if current_job().attempt == 1:
        raise KeyError
    return 1

def sabotage(path, error):
    def failing(*args, **kwargs):
        if not (HERE / f"failed-{path}").exists():
            (HERE / f"failed-{path}").touch()
            raise getattr(builtins, error)
        return original(*args, **kwargs)

    owner, _, name = f"onward.worker.{path}".rpartition(".")
    original = getattr(owner := pkgutil.resolve_name(owner), name)
    setattr(owner, name, failing)

# Taken out, so that isolated processes are spared.
for target in json.loads(os.environ.pop("TARGETS", "{}")).items():
    sabotage(*target)
"""


@pytest.mark.parametrize(
    "targets",
    [
        {"claimer.Claimer._dispatch": "MemoryError", "prefetch.Prefetch.learn": "MemoryError"},
        {"slots.execute": "MemoryError", "slots.execute_async": "MemoryError"},
        {"event_loop._new_loop": "ImportError", "failures.describe": "MemoryError"},
        {"isolation.pool.Pipe": "OSError", "isolation.pool._read_reply": "MemoryError"},
        {"isolation.pool.Bootstrap.of": "ImportError", "completer.write_outcomes": "MemoryError"},
        {"slots.Slots._next": "MemoryError"},
        {"slots.Slots._drive": "MemoryError"},
        {"completer.Completer.add": "MemoryError"},
    ],
    ids="+".join,
)
def test_error_at_any_stage_of_a_run_strands_no_job(sqlite_project, targets):
    project = sqlite_project
    shop = project.write(SABOTAGE)
    project.worker(env={"TARGETS": json.dumps(targets)})

    for task in shop.plain, shop.awaits, shop.apart, shop.raises_once:
        assert task.enqueue().result(30) == 1

    assert {path.name for path in project.folder.glob("failed-*")} == {
        f"failed-{name}" for name in targets
    }


@pytest.mark.parametrize("operation", ["claim", "complete"])
@pytest.mark.parametrize("hangs_in", ["Python", "SQL"])
def test_hook_that_hangs_holds_up_only_its_own_job(url, monkeypatch, operation, hangs_in):
    monkeypatch.setattr("onward.worker.hook_deadline.DEADLINE", 0.5)
    released, late = threading.Event(), []

    def hang(tx):
        if hangs_in == "SQL":
            tx.execute(ENDLESS[tx.dialect])
        released.wait(60)
        try:
            tx.execute("SELECT 1")
        except BaseException as error:
            late.append(error)

    class Hanging(onward.Hooks):
        def claim(self, tx, request, call_next):
            jobs = call_next()
            if operation == "claim" and any(job.id == stuck.id for job in jobs):
                hang(tx)
            return jobs

        def complete(self, tx, request, call_next):
            call_next()
            if operation == "complete" and stuck.id in request.job_ids:
                hang(tx)

    app = onward.App(url, hooks=[Hanging()])
    work = app.task(lambda: None, name="work")
    stuck, other = work.enqueue(), work.enqueue()
    with app.worker():
        assert other.wait(30).state == "succeeded"
        wait_until(lambda: messages(stuck), 30)
    released.set()

    assert "the hook did not return within 0.5 s" in messages(stuck)[0]
    assert stuck.state == {"claim": "scheduled", "complete": "failed"}[operation]
    if hangs_in == "Python":
        wait_until(lambda: late, 30, "the hook's late statement to be refused")
    app.close()


@pytest.mark.parametrize("owner", ["alive", "gone"])
def test_health_reports_a_stranded_job(url, owner):
    class NoRescue(onward.Hooks):
        def rescue(self, tx, request, call_next):
            raise KeyError

    app = onward.App(url, hooks=[NoRescue()])
    job = app.task(lambda: None, name="work", timeout=5).using(delay=3600).enqueue()
    with app.worker() as worker:
        assert app.health().ok
        sql(
            url,
            "UPDATE onward_jobs SET state = 'running', claim = 1, attempt = 1, "
            f"started_at = created_at - {600 if owner == 'alive' else 0}, "
            f"worker_id = {worker.id + (owner == 'gone')}",
        )
        problems = [it.summary for it in app.health().findings if it.level == "problem"]
    app.close()

    assert problems == [f"Job {job.id} is still running with no worker, or long past the timeout."]
