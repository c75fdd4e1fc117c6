"""Waits in the concurrent branches of an async task."""

import asyncio

import pytest

from onward import Retry, current_job
from rig import wait_until
from tests.support import drain

pytestmark = pytest.mark.above_the_database


async def with_gather(*branches):
    return await asyncio.gather(*branches)


async def with_return_exceptions(*branches):
    return await asyncio.gather(*branches, return_exceptions=True)


async def with_task_group(*branches):
    async with asyncio.TaskGroup() as group:
        tasks = list(map(group.create_task, branches))
    return [task.result() for task in tasks]


async def with_wait(*branches):
    tasks = list(map(asyncio.create_task, branches))
    await asyncio.wait_for(asyncio.wait(tasks), 600)
    return [task.result() for task in tasks]


async def first_of(**branches):
    tasks = {asyncio.create_task(branch): name for name, branch in branches.items()}
    ended, rest = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    for task in rest:
        task.cancel()
    return next(name for task, name in tasks.items() if task in ended)


@pytest.mark.parametrize("join", [with_gather, with_return_exceptions, with_task_group, with_wait])
def test_wait_lets_other_branches_go_on_and_any_wait_wakes_the_job(app, done, join):
    child = app.task(lambda: "child", name="child")

    async def slow(name: str) -> str:
        await asyncio.sleep(0.02)
        done.append(name)
        return name

    async def work():
        await current_job().astep("one", slow, "one")
        await asyncio.sleep(0.02)
        await current_job().astep("two", slow, "two")
        return await current_job().acall("child", child.bind())

    async def answer(topic):
        message = await current_job().areceive(topic)
        return await current_job().astep(f"after {topic}", slow, message)

    @app.task(retry=Retry(attempts=1))
    async def flow():
        results = await join(answer("a"), answer("b"), work())
        done.append("joined")
        return results

    job = flow.enqueue()
    drain(app)
    assert (job.refresh().state, done) == ("blocked", ["one", "two"])
    app.jobs.send(job, "b", "B")
    drain(app)
    assert (job.refresh().state, done[2:]) == ("blocked", ["B"])
    app.jobs.send(job, "a", "A")
    drain(app)
    assert (job.result(0), done[3:]) == (["A", "B", "child"], ["A", "joined"])


def test_race_has_the_same_winner_on_every_replay_and_the_loser_takes_nothing(app, queue, done):
    @app.task
    async def decide():
        job = current_job()
        done.append(await first_of(yes=job.areceive("yes"), no=job.areceive("no")))
        await job.asleep("pause", 60)
        await job.asleep("another", 60)
        return await job.areceive("later", "yes")

    job = decide.enqueue()
    queue.drain()
    app.jobs.send(job, "no")
    queue.advance(1)
    app.jobs.send(job, "yes", "kept")
    queue.drain(over=200)
    assert (job.result(0), done) == ("kept", ["no"] * 3)


def test_steps_replay_in_the_order_in_which_they_ended(app, queue, done):
    @app.task
    async def fetch():
        job = current_job()
        steps = [job.astep(f"{n}", asyncio.sleep, n / 30, n) for n in (2, 0, 1)]
        done.append([await step for step in asyncio.as_completed(steps)])
        await job.asleep("pause", 60)

    fetch.enqueue()
    queue.drain(over=90)
    assert done[0] == done[1]


def test_message_reaches_a_job_whose_other_branch_is_in_a_long_step(app, done):
    async def think():
        done.append("thinking")
        await asyncio.Event().wait()

    @app.task
    async def agent():
        job = current_job()
        winner = await first_of(think=job.astep("think", think), stop=job.areceive("stop"))
        await job.asleep("pause", 0.05)
        return winner

    job = agent.enqueue()
    with app.worker():
        wait_until(lambda: done)
        app.jobs.send(job, "stop")
        assert (job.result(20), done) == ("stop", ["thinking"])


def test_branches_behind_a_semaphore_park_too(app, queue):
    child = app.task(lambda n: n, name="child")

    @app.task
    async def two_at_a_time():
        room = asyncio.Semaphore(2)

        async def one(n):
            async with room:
                return await current_job().acall(f"child {n}", child.using(delay=60).bind(n))

        return await asyncio.gather(*map(one, range(5)))

    job = two_at_a_time.enqueue()
    queue.drain()
    assert len(queue.enqueued(child)) == 2
    queue.drain(over=200, crash=True)
    assert (job.result(0), app.jobs.count(task=child)) == ([0, 1, 2, 3, 4], 5)


def test_parent_that_fails_in_one_branch_cancels_the_child_of_another(app, queue):
    child = app.task(lambda: None, name="child")

    async def give_up():
        await current_job().areceive("deadline", timeout=10)

    @app.task(retry=Retry(attempts=1))
    async def parent():
        await with_task_group(current_job().acall("child", child.using(delay=60).bind()), give_up())

    job = parent.enqueue()
    queue.drain(over=30, raise_errors=False)
    assert [it.state for it in app.jobs.list()] == ["cancelled", "failed"]
    assert "WaitTimeout" in job.refresh().errors[-1].message


def test_every_call_has_an_awaitable_twin(app, queue):
    child = app.task(lambda n: n, name="child")

    @app.task
    async def flow(again: bool):
        job = current_job()
        await job.asleep("nap", 1)
        await job.astart("aside", child.bind(0))
        await job.apublish([await job.areceive("n"), *await job.agather("all", [child.bind(2)])])
        if again:
            await job.arestart(False)

    job = flow.enqueue(True)
    for n in 0, 1:
        asyncio.run(app.jobs.asend(job, "n", n))
    queue.drain(over=30, crash=True)
    assert [item.value for item in job.stream(timeout=0)] == [[0, 2], [1, 2]]
    assert app.jobs.count(task=child) == 4


@pytest.mark.parametrize("join", ["group", "task", "as_completed"])
def test_busy_branch_puts_off_parking_though_nothing_awaits_it(app, done, join):
    async def ask():
        if join == "as_completed":
            await current_job().astep("draft", int)
        await asyncio.sleep(0.05)
        await current_job().astep("ask", done.append, "ask")

    @app.task
    async def approve():
        if join == "group":
            async with asyncio.TaskGroup() as group:
                group.create_task(ask())
                await current_job().areceive("answer")
        elif join == "task":
            asking = asyncio.create_task(ask())
            await current_job().areceive("answer")
            await asking
        else:
            for branch in asyncio.as_completed([ask(), current_job().areceive("answer")]):
                await branch

    job = approve.enqueue()
    drain(app)
    assert (job.refresh().state, done) == ("blocked", ["ask"])


def test_branch_behind_a_lock_that_another_job_holds_puts_off_parking(app, done):
    shared = {"lock": asyncio.Lock()}

    async def ask():
        async with shared["lock"]:
            await current_job().astep("ask", asyncio.sleep, 0.1)
            done.append("asked")

    @app.task
    async def approve():
        await asyncio.gather(ask(), current_job().areceive("answer"))

    app.enqueue_many(approve.bind() for _ in range(3))
    drain(app)
    assert (app.jobs.count(state="blocked"), done) == (3, ["asked"] * 3)
