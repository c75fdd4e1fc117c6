"""A step's errors: which are remembered, how they come back, and `Step(retry=)`."""

import asyncio
import json
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal

import pydantic
import pytest

from onward import Retry, Snooze, Step, current_job
from tests.support import sql

pytestmark = pytest.mark.above_the_database

AT_ONCE = Retry(attempts=3, delay=0)


class Declined(Exception):
    def __init__(self, card, *, amount):
        super().__init__(f"card {card}", amount, (1, b"\xff"))
        self.amount = amount


@dataclass(frozen=True)
class Frozen(Exception):
    code: int


class Strict(Exception):
    def __new__(cls, *, code):
        return super().__new__(cls)

    def __init__(self, *, code):
        super().__init__(code)


def throw(error):
    raise error


def local_error():
    class Local(KeyError): ...

    return Local("key")


ERRORS = [
    Declined("4242", amount=Decimal("1.10")),
    Strict(code=3),
    FileNotFoundError(2, "No such file", "a.txt"),
    json.JSONDecodeError("Expecting value", "{", 1),
    UnicodeDecodeError("utf-8", b"\xff", 0, 1, "invalid start byte"),
    subprocess.CalledProcessError(3, ["ls"], output=b"out"),
    ExceptionGroup("several", [ValueError("\0 \udc80"), KeyError({1: None})]),
    local_error(),
]


def test_caught_errors_come_back_as_they_were_and_their_steps_do_not_rerun(app, queue, done):
    runs = []

    @app.task
    def saga():
        runs.append([])
        for n, error in enumerate(ERRORS):
            try:
                current_job().step(f"{n}", lambda it=error: done.append(it) or throw(it))
            except Exception as caught:
                runs[-1].append((type(caught), repr(caught.args), str(caught), vars(caught)))
        current_job().sleep("pause", 1)

    saga.enqueue()
    queue.drain(over=30)
    assert (runs[1], done) == (runs[0], ERRORS)


def test_errors_that_cannot_be_stored_whole_keep_their_class(app, queue, done):
    @app.task
    def saga():
        job = current_job()
        with pytest.raises(pydantic.ValidationError, match="valid integer"):
            job.step("model", pydantic.TypeAdapter(int).validate_python, "x")
        with pytest.raises(LookupError, match="object at"):
            job.step("object", throw, LookupError(object()))
        with pytest.raises(Frozen) as caught:
            job.step("frozen", throw, Frozen(3))
        done.append(caught.value.code)
        job.sleep("pause", 1)

    saga.enqueue()
    queue.drain(over=30)
    assert done == [3, 3]


def test_no_module_is_imported_because_a_stored_error_names_it(app, url, queue, done):
    @app.task
    def saga():
        try:
            current_job().step("charge", throw, KeyError("k"))
        except LookupError as error:
            done.append(type(error))
        current_job().sleep("pause", 1)

    saga.enqueue()
    queue.drain()
    sql(
        url,
        "UPDATE onward_checkpoints SET error = replace(error, 'builtins:KeyError', 'this:Gone')",
    )
    queue.drain(over=30)
    assert (done, "this" in sys.modules) == ([KeyError, LookupError], False)


@pytest.mark.parametrize("reraises", [False, True])
def test_saga_never_charges_after_it_has_begun_to_compensate(app, queue, done, reraises):
    def charge():
        done.append("charge")
        assert done != ["charge"]

    def release():
        done.append("release")
        current_job().checkpoint()

    @app.task(retry=AT_ONCE)
    def saga():
        try:
            current_job().step("charge", charge)
        except AssertionError:
            current_job().step("release", release)
            if reraises:
                raise

    job = saga.enqueue()
    queue.crash()
    queue.drain(raise_errors=False)
    assert done == ["charge", "release", "release"]
    assert job.refresh().state == ("failed" if reraises else "succeeded")


def fail_once(done):
    done.append("try")
    assert done.count("try") > 1


def test_error_that_ends_the_run_or_becomes_a_snooze_is_not_remembered(app, queue):
    tries = {"raise": [], "snooze": [], "nested": []}

    @app.task(retry=AT_ONCE)
    def flaky(way: str):
        job = current_job()
        try:
            if way == "nested":
                job.step("outer", job.step, "inner", fail_once, tries[way])
            else:
                job.step("only", fail_once, tries[way])
        except AssertionError:
            if way == "snooze":
                raise Snooze(0) from None
            raise

    jobs = app.enqueue_many(map(flaky.bind, tries))
    queue.drain(raise_errors=False)
    assert [job.refresh().state for job in jobs] == ["succeeded"] * 3


def test_steps_of_another_branch_do_not_make_an_error_remembered(app, queue, done):
    async def others():
        for n in range(3):
            await current_job().astep(f"other {n}", asyncio.sleep, 0.001)

    @app.task(retry=AT_ONCE)
    async def flaky():
        first = current_job().astep("flaky", fail_once, done)
        error, _ = await asyncio.gather(first, others(), return_exceptions=True)
        if error:
            raise error

    job = flaky.enqueue()
    queue.drain(raise_errors=False)
    assert (job.refresh().state, job.attempt) == ("succeeded", 2)


def test_step_retries_alone_and_durably_before_the_task_sees_its_error(app, queue, done):
    def charge():
        done.append(queue.now)
        raise ConnectionError(len(done))

    @app.task(retry=Retry(attempts=1))
    def pay():
        job = current_job()
        with suppress(KeyError):
            job.step(Step("other", retry=Retry(on=ConnectionError)), throw, KeyError())
        try:
            job.step(Step("charge", retry=Retry(attempts=3, delay=600)), charge)
        except ConnectionError as error:
            job.step("release", int)
            return error.args[0]

    job = pay.enqueue()
    queue.drain(over=599, crash=True)
    assert (job.refresh().state, len(done)) == ("scheduled", 1)
    queue.drain(over=3600, crash=True)
    assert (job.result(0), job.attempt) == (3, 1)
    assert (done[2] - done[0]).total_seconds() >= 1200


@pytest.mark.parametrize("is_async", [False, True])
def test_retried_step_keeps_its_finished_inner_steps_and_reruns_the_failed(
    app, queue, done, is_async
):
    step = Step("outer", retry=AT_ONCE)

    def outer():
        current_job().step("first", done.append, "first")
        current_job().step("second", fail_once, done)

    async def awaited():
        await asyncio.gather(current_job().astep(step, outer))

    function = awaited if is_async else lambda: current_job().step(step, outer)
    job = app.task(function, name="flaky", retry=Retry(attempts=1)).enqueue()
    queue.drain()
    assert (job.refresh().state, done) == ("succeeded", ["first", "try", "try"])
