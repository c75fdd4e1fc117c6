"""Nothing that Onward writes shows a secret, also once the task has revealed it."""

import json
import logging
from urllib.parse import urlencode

import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from pydantic import BaseModel, SecretStr, TypeAdapter

from onward import App, Retry, Secret, Step, current_job
from onward.integrations.opentelemetry import instrument
from onward.testing import Harness
from rig import wait_until
from tests.secrets.kit import NEW, TOKEN, assert_hidden, dump


def in_a_cause(text):
    error = RuntimeError("failed")
    error.add_note(text)
    raise ExceptionGroup("several", [error, OSError(2, "no", text)]) from KeyError(text.encode())


def in_a_url(text):
    raise ValueError(f"401 for https://api.example/?{urlencode({'key': text})}")


def cut_short(text):
    TypeAdapter(int).validate_python(text * 3)


@pytest.mark.parametrize("leak", [int, in_a_cause, in_a_url, cut_short])
@pytest.mark.parametrize("kind", [Secret, SecretStr])
def test_errors_events_spans_and_logs_are_masked(leak, kind, caplog):
    app, events, spans, provider = App(), [], InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(spans))
    instrument(app, provider)
    app.on("job_failed")(events.append)

    @app.task(retry=Retry(1))
    def use(token):
        leak(token.reveal() if kind is Secret else token.get_secret_value())

    with Harness(app) as queue:
        job = use.enqueue(kind(TOKEN))
        queue.drain(raise_errors=False)
        [error], [event] = job.refresh().errors, events
        traced = spans.get_finished_spans()[-1].to_json()
        assert all("***" in text for text in (error.traceback, caplog.text, traced))
        assert_hidden(dump(queue.url), event, traced, caplog.text)
        assert app.jobs.search(TOKEN[:10]).jobs == []


def test_a_short_secret_is_masked_as_a_word():
    app = App()

    @app.task(retry=Retry(1))
    def use(pin: Secret[int]):
        raise ValueError(f"{pin.reveal()} is wrong for card 142350")

    with Harness(app) as queue:
        job = use.enqueue(Secret(4235))
        queue.drain(raise_errors=False)
        assert job.refresh().errors[0].message == "ValueError: *** is wrong for card 142350"


def test_another_jobs_secret_does_not_change_a_stream():
    app, elsewhere = App(), Secret({"state": "pending"})
    elsewhere.reveal()
    publish = app.task(name="publish")(lambda: current_job().publish("pending"))
    with Harness(app) as queue:
        job = publish.enqueue()
        queue.drain()
        assert [item.value for item in job.stream()] == ["pending"]


def test_a_bulk_task_takes_secrets():
    app = App()

    @app.bulk_task(size=2, wait=0, retry=Retry(1))
    def check(tokens: list[Secret[str]]) -> list[Secret[str] | Exception]:
        return [tokens[0], ValueError(tokens[1].reveal())]

    with Harness(app) as queue:
        good, bad = check.enqueue(Secret(TOKEN)), check.enqueue(Secret(TOKEN))
        queue.drain(raise_errors=False)
        assert good.result(0) == Secret(TOKEN)
        assert bad.refresh().errors[0].message == "ValueError: ***"
        assert_hidden(dump(queue.url))


class Grant(BaseModel):
    token: SecretStr


def test_a_workflow_keeps_its_secrets(caplog):
    caplog.set_level(logging.INFO)
    app = App()

    @app.task
    def renew(token: Secret[str]) -> Secret[str]:
        return Secret(token.reveal() + "!")

    def refuse(token):
        raise PermissionError(token, {"sent": [token.encode()]})

    @app.task
    def flow() -> list[Secret[str]]:
        job = current_job()
        made = job.step("make", lambda: Secret(TOKEN))
        with pytest.raises(PermissionError):
            job.step(Step("try", retry=Retry(2, delay=0)), refuse, made.reveal())
        cursor = job.cursor("page", type=Secret[str] | None)
        cursor.save(made)
        grant = job.receive("grant", type=Grant)
        job.publish({"grant": grant, "made": made, "text": f"using {made.reveal()}"})
        plain, renewed = job.receive("plain"), job.call("renew", renew.bind(made))
        return [cursor.value, Secret(grant.token), plain, renewed]

    with Harness(app) as queue:
        job = flow.enqueue()
        app.jobs.send(job.id, "grant", Grant(token=TOKEN))
        queue.drain()
        assert_hidden(dump(queue.url), report := app.explain(job))
        assert report.steps[0].value == report.cursors[0].value == "***"
        app.jobs.send(job.id, "plain", Secret(TOKEN))
        assert_hidden(dump(queue.url))
        queue.drain()
        assert [it.reveal() for it in job.result(0)] == [TOKEN, TOKEN, TOKEN, TOKEN + "!"]
        [item] = job.stream()
        assert item.value == {"grant": {"token": "***"}, "made": "***", "text": "using ***"}
        assert_hidden(dump(queue.url), caplog.text)


@pytest.mark.parametrize("options", [[], ["--log-json"]])
def test_a_workers_log_is_masked_also_in_an_isolated_process(make_project, sqlite_url, options):
    project = make_project(sqlite_url)
    shop = project.write(f"""
        import logging, sys, threading, traceback
        app = App(URL, secret_keys=[{NEW!r}])

        def use(token: Secret[str]):
            log, text = logging.getLogger("shop"), token.reveal()
            log.warning("sending %r", text, extra={{"headers": {{"key": text}}}})
            thread = threading.Thread(target=log.warning, args=[text])
            thread.start(), thread.join()
            # Error trackers send the variables of each frame.
            stack = traceback.StackSummary.extract(traceback.walk_stack(None), capture_locals=True)
            note(sys.orig_argv, dict(os.environ), stack.format())
            raise ValueError(text)

        here = app.task(use, name="here", retry=Retry(1))
        apart = app.task(use, name="apart", retry=Retry(1), isolated=True)
    """)
    jobs = [task.enqueue(Secret(TOKEN)) for task in (shop.here, shop.apart)]
    worker = project.worker(*options)
    assert [job.wait(30).errors[0].message for job in jobs] == ["ValueError: ***"] * 2
    wait_until(lambda: worker.output().count("ValueError: ***") >= 4)
    assert worker.output().count("sending '***'") == 2
    assert_hidden(worker.output(), dump(sqlite_url))
    assert NEW not in json.dumps(project.notes())
