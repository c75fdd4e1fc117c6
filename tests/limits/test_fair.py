from collections import Counter
from contextlib import closing

import pytest

from onward import App, ConfigurationError, Debounce, Fair, InvalidArgument, Limit, Rate
from onward.testing import Harness
from rig import wait_until
from tests.limits.tools import advance, finish
from tests.support import drain

SHARED = {
    "no limit": {},
    "a shared limit": {"limit": Limit(1)},
    "two shared limits": {"limit": [Limit(2, key="a"), Limit(1, key="b")]},
    "a shared rate": {"rate": Rate(1, per=0.001)},
}


@pytest.fixture
def started():
    return []


@pytest.fixture
def define(app, started):
    def define(name="work", **options):
        async def work(tenant, n=0):
            started.append((tenant, n))

        return app.task(work, name=name, **{"fair": "{tenant}", **options})

    return define


def tenants(started):
    return "".join(tenant for tenant, _ in started)


@pytest.mark.parametrize("concurrency", [1, 50])
def test_keys_take_turns_and_each_keeps_its_order(app, define, started, concurrency):
    work = define()
    for tenant, count in ("a", 60), ("b", 3), ("c", 5):
        app.enqueue_many(work.bind(tenant, n) for n in range(count))
    drain(app, concurrency=concurrency)
    assert tenants(started) == "abc" * 3 + "ac" * 2 + "a" * 55
    assert [n for tenant, n in started if tenant == "a"] == list(range(60))


@pytest.mark.parametrize("shared", SHARED)
def test_a_new_key_does_not_wait_for_the_backlog_of_another(app, gauge, go, shared):
    @app.task(fair="{tenant}", **SHARED[shared])
    def work(tenant):
        gauge.run(tenant)
        go.wait(30)

    app.enqueue_many(work.bind("big") for _ in range(2_000))
    with app.worker(concurrency=2):
        wait_until(lambda: gauge.started)
        small = work.enqueue("small")
        go.set()
        small.result(30)
    assert gauge.started.index("small") < 8


@pytest.mark.parametrize("shared", ["no limit", "a shared limit", "two shared limits"])
@pytest.mark.parametrize("weights", [(1, 2, 5), (0.2, 0.5, 0.9)], ids=str)
def test_shares_follow_the_weights(app, define, started, weights, shared):
    weight_of = dict(zip("abc", weights, strict=True))
    work = define(fair=Fair("{tenant}", weight=lambda tenant: weight_of[tenant]), **SHARED[shared])
    app.enqueue_many(work.bind(tenant) for tenant in "abc" for _ in range(80))
    with app.worker(concurrency=4):
        wait_until(lambda: len(started) >= 96, timeout=60)
    shares = Counter(tenants(started[:96]))
    for tenant, weight in weight_of.items():
        assert shares[tenant] == pytest.approx(96 * weight / sum(weights), abs=5)


@pytest.mark.parametrize("concurrency", [7, 40])
def test_every_key_has_a_turn_before_any_has_two(app, define, started, concurrency):
    work = define()
    app.enqueue_many(work.bind(str(tenant), n) for tenant in range(300) for n in range(3))
    # Keys with few jobs are found in another way than one with many, and those that follow it.
    app.enqueue_many(work.bind("150", n) for n in range(3, 400))
    drain(app, concurrency=concurrency)
    assert [n for _, n in started] == [0] * 300 + [1] * 300 + [2] * 300 + list(range(3, 400))


def test_a_key_is_shared_by_tasks_and_jobs_without_one_share_a_turn(app, define, started):
    one, two, plain, other = (
        define("one"),
        define("two"),
        define("p", fair=None),
        define("o", fair=None),
    )
    app.enqueue_many(task.bind("-") for task in (plain, other) for _ in range(5))
    app.enqueue_many(task.bind("a") for task in (one, two) for _ in range(5))
    app.enqueue_many(two.bind("b") for _ in range(10))
    drain(app, concurrency=1)
    assert tenants(started) == "-ab" * 10


def test_a_fair_job_does_not_wait_for_a_backlog_of_plain_jobs(app, define, gauge, go):
    @app.task
    def plain():
        gauge.run("plain")
        go.wait(30)

    fair = app.task(lambda: gauge.run("fair"), name="fair", fair="tenant")
    app.enqueue_many(plain.bind() for _ in range(500))
    with app.worker(concurrency=1):
        wait_until(lambda: gauge.started)
        job = fair.enqueue()
        go.set()
        job.result(30)
    assert gauge.started.index("fair") <= 2


def test_priority_comes_before_turns(app, define, started):
    work, plain = define(), define("plain", fair=None)
    app.enqueue_many(work.using(priority=-1).bind(tenant) for tenant in "xxyy")
    app.enqueue_many(plain.bind("-") for _ in range(2))
    app.enqueue_many(work.using(priority=1).bind(tenant) for tenant in "aaab")
    drain(app, concurrency=20)
    assert tenants(started) == "abaa--xyxy"


def test_a_key_at_its_own_limit_leaves_no_slot_idle(app, gauge, go):
    @app.task(fair="{tenant}", limit=Limit(2, key="{tenant}"))
    def work(tenant):
        with gauge.running(tenant, tenant):
            go.wait(30)

    jobs = app.enqueue_many(work.bind(tenant) for tenant in "abc" for _ in range(20))
    with app.worker(concurrency=8):
        wait_until(lambda: gauge.now == {"a": 2, "b": 2, "c": 2})
        go.set()
        finish(jobs)
    assert max(gauge.most.values()) == 2


def test_a_job_keeps_its_key_through_delays_merges_and_retries(app, define, started):
    work, debounced = define(), define("debounced", debounce=Debounce(60, key="k"))
    app.enqueue_many(work.using(delay=60).bind("a") for _ in range(4))
    work.using(delay=60).enqueue("b")
    debounced.enqueue("a"), debounced.enqueue("c")
    cancelled = work.enqueue("d")
    app.jobs.cancel(cancelled.id)
    app.jobs.retry(cancelled.id)
    advance(app, 61)
    drain(app, concurrency=1)
    assert tenants(started) == "abcdaaa"


def test_a_new_process_goes_on_with_the_next_key(project):
    shop = project.write("""
        @app.task(fair="{tenant}")
        def work(tenant):
            note(tenant)
    """)
    jobs = shop.app.enqueue_many(map(shop.work.bind, "aabbcc"))
    project.worker("--concurrency", 1, "--max-jobs", 2)
    finish(jobs)
    assert "".join(tenant for [tenant] in project.notes()) == "abcabc"


def test_the_harness_takes_turns_too(app, define, started):
    work = define()
    with Harness(app) as harness:
        app.enqueue_many(map(work.bind, "aaabbc"))
        harness.drain()
    assert tenants(started) == "abcaba"


def test_the_busiest_keys_are_reported(app, define, monkeypatch):
    work = define()
    jobs = app.enqueue_many(map(work.bind, "a" * 3 + "z" * 400 + "bcdefghijklm"))
    busiest = app.status().fair_keys
    assert [(it.queue, it.key, it.ready) for it in busiest[:2]] == [
        ("default", "z", 400),
        ("default", "a", 3),
    ]
    assert len(busiest) == 10
    assert app.status().counts["ready"] == len(app.jobs.list(state="ready", limit=500)) == 415
    assert app.explain(jobs[0]).fair_key == "a"

    monkeypatch.setattr("onward.monitoring.keys.CAP", 5)
    estimated = app.status().fair_keys[0]
    assert (estimated.key, estimated.ready) == ("z", pytest.approx(400, rel=0.2))


@pytest.mark.parametrize(
    "weight",
    [
        3,
        lambda plan: plan,
        lambda tenant, plan: plan,
        lambda a, b: b,
        lambda **given: given["plan"],
        lambda *given: given[1],
    ],
)
def test_a_weight_is_a_number_or_a_function_of_the_arguments(weight):
    task = App().task(lambda tenant, plan=3: None, fair=Fair("{tenant}", weight=weight))
    assert task.bind("a").weight == 3


def test_bad_options_are_refused():
    with closing(App()) as app:
        with pytest.raises(ConfigurationError, match="names 'tenat'"):
            app.task(lambda tenant: None, fair="{tenat}")
        with pytest.raises(InvalidArgument, match=r"takes onward\.Fair"):
            app.task(lambda tenant: None, fair=True)
        with pytest.raises(ConfigurationError, match="has the arguments: tenant"):
            app.task(lambda tenant: None, fair=Fair("{tenant}", weight=lambda a, b: 1))
        task = app.task(lambda n: None, fair=Fair("{n}", weight=lambda n: n))
        for weight in 0, -1, "2", None:
            with pytest.raises(InvalidArgument, match="must be a number"):
                task.bind(weight)
        with pytest.raises(InvalidArgument, match="must be a number"):
            Fair("key", weight=float("nan"))
