"""The dashboard's pages and access checks, without a browser."""

import asyncio
import os
import re
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import httpx
import pytest
from starlette.applications import Starlette
from starlette.routing import Mount
from starlette.testclient import TestClient

from onward import App, ConfigurationError, Hooks, WaitTimeout, current_job
from onward.dashboard import Dashboard, actions, loopback_only
from rig import wait_until
from tests.support import drain, sql

SECTIONS = ["/", "/queues", "/jobs", "/tasks", "/failures", "/batches", "/workers", "/schedules"]
sqlite_only = pytest.mark.parametrize("url", ["sqlite"], indirect=True)


def client_of(served, address="127.0.0.1"):
    return TestClient(served, "http://localhost", client=(address, 50000))


def local(app, **options):
    return client_of(Dashboard(app, authorize=loopback_only, **options))


def submit(client, path, root="", headers=None, **fields):
    client.get(f"{root}/workers")
    form = {"csrf": client.cookies["onward_csrf"], **fields}
    return client.post(root + path, data=form, headers=headers)


def confirm(client, path, **fields):
    return submit(client, submit(client, path, **fields).url.path)


def test_every_page_of_an_empty_queue_says_what_to_do(app):
    client = local(app)
    for path in SECTIONS:
        page = client.get(path)
        assert page.status_code == 200 and 'class="empty"' in page.text, path


@sqlite_only
def test_tables_that_were_dropped_are_not_made_anew(app, url):
    app.migrate()
    tables = "SELECT name FROM sqlite_master WHERE type = 'table' AND name LIKE 'onward%'"
    for (table,) in sql(url, tables):
        sql(url, f"DROP TABLE {table}")
    with closing(App(url)) as restarted:
        page = local(restarted).get("/")
    assert (page.status_code, sql(url, tables)) == (503, []) and "have been dropped" in page.text


def test_every_link_works_under_a_prefix_and_none_leaves_it(app, noop, broken):
    app.schedules.add("nightly", noop.bind(), every=3600)
    with app.batch(name="import", on_finish=noop.bind()) as batch:
        batch.add([noop.bind(), broken.bind()])
    noop.using(after=app.batches.open()).enqueue()
    drain(app)
    client = client_of(Starlette(routes=[Mount("/ops/a b", Dashboard(app, password="pw"))]))
    client.auth = ("", "pw")

    seen, ahead = set(), {"/ops/a%20b/"}
    while ahead:
        seen.add(link := ahead.pop())
        page = client.get(link)
        assert page.status_code == 200, link
        assert "default-src 'none'" in page.headers["content-security-policy"]
        targets = re.findall(r'(href|src|action)="([^#"][^"]*)"', page.text)
        assert all(target.startswith("/ops/a%20b/") for _, target in targets)
        ahead |= {t for kind, t in targets if kind != "action" and "&" not in t} - seen

    assert {"/ops/a%20b/batches/1", "/ops/a%20b/jobs/2", "/ops/a%20b/static/style.css"} <= seen
    assert submit(client, "/jobs/2/retry", "/ops/a%20b").url.path == "/ops/a b/jobs/2"
    assert client.get("/ops/a%20b").status_code == 200


@pytest.mark.parametrize("options", [{}, {"password": ""}, {"authorize": True}])
def test_a_dashboard_needs_a_password_or_authorize(options):
    with pytest.raises(ConfigurationError):
        Dashboard(App(), **options)


@sqlite_only
def test_the_password_protects_every_path(app):
    client = client_of(Dashboard(app, password="sésame:1"))
    for path in [*SECTIONS, "/static/style.css", "/nowhere"]:
        assert client.get(path).status_code == 401
    assert client.post("/queues/pause").status_code == 401
    assert client.get("/", auth=("me", "sésame")).status_code == 401
    assert client.get("/", headers={"authorization": "Basic !"}).status_code == 401
    assert client.get("/", auth=("me", "sésame:1")).status_code == 200


@sqlite_only
def test_authorize_may_be_sync_or_async_or_return_an_awaitable(app):
    def plain(request):
        return request.headers.get("x-role") == "staff"

    async def awaited(request):
        return plain(request)

    for authorize in plain, awaited, lambda request: awaited(request):
        client = client_of(Dashboard(app, authorize=authorize))
        assert client.get("/").status_code == 403
        assert client.get("/", headers={"x-role": "staff"}).status_code == 200


@sqlite_only
def test_loopback_only_refuses_other_addresses_and_proxies(app):
    served = Dashboard(app, authorize=loopback_only)
    assert client_of(served, "192.0.2.1").get("/").status_code == 403
    assert client_of(served).get("/", headers={"x-forwarded-for": "127.0.0.1"}).status_code == 403


def test_the_advice_to_use_loopback_only_says_whom_it_lets_in():
    with pytest.raises(ConfigurationError, match="loopback_only lets in every account"):
        Dashboard(App())


@sqlite_only
def test_a_form_that_is_broken_off_is_refused(app):
    token, sent = "a" * 32, []
    form = {"type": "http.request", "body": f"csrf={token}&name=ma".encode(), "more_body": True}
    messages = [form, {"type": "http.disconnect"}]
    headers = [(b"host", b"localhost"), (b"cookie", f"onward_csrf={token}".encode())]
    scope = {"type": "http", "method": "POST", "path": "/queues/pause", "headers": headers}

    async def receive():
        return messages.pop(0)

    async def send(message):
        sent.append(message)

    request = Dashboard(app, authorize=lambda request: True)(scope, receive, send)
    # In this folder, Playwright's event loop may be running in the main thread.
    with ThreadPoolExecutor() as threads:
        threads.submit(asyncio.run, request).result()
    assert (sent[0]["status"], app.queues.paused()) == (403, [])


@sqlite_only
def test_only_known_host_names_are_answered(app):
    client = local(app, allowed_hosts=["Jobs.example.com", ".example.org"])
    known = ["localhost:81", "127.0.0.1", "[::1]:81", "jobs.example.com:443", "a.example.org"]
    unknown = ["example.com", "localhost.example.net", "notexample.org", "x@localhost", ""]
    for host in known + unknown:
        code = client.get("/workers", headers={"host": host}).status_code
        assert code == (200 if host in known else 400), host


@sqlite_only
def test_a_change_needs_a_post_from_the_dashboards_own_form(app):
    client = local(app)
    assert client.get("/queues/pause?name=mail").status_code == 405
    assert client.post("/queues/pause", data={"name": "mail"}).status_code == 403
    assert submit(client, "/queues/pause", name="mail", csrf="0" * 32).status_code == 403
    for headers in {"origin": "http://localhost:81"}, {"sec-fetch-site": "same-site"}:
        assert submit(client, "/queues/pause", headers=headers, name="mail").status_code == 403
    assert app.queues.paused() == []
    submit(client, "/queues/pause", headers={"origin": "http://localhost"}, name="mail")
    assert app.queues.paused() == ["mail"]


@sqlite_only
def test_read_only_shows_no_button_and_refuses_every_change(app, noop):
    job, client = noop.enqueue(), local(app, read_only=True)
    for path in [*SECTIONS, f"/jobs/{job.id}"]:
        assert 'method="post"' not in client.get(path).text
    for path in actions.ROUTES:
        path = path.replace("{id:int}", str(job.id))
        assert submit(client, path, state="ready", name="x").status_code == 403
    assert job.refresh().state == "ready"


@sqlite_only
def test_bad_requests_and_refusing_hooks_get_a_page_that_says_why(url):
    class Keep(Hooks):
        def delete(self, tx, request, call_next):
            raise PermissionError("kept for the audit")

    with closing(App(url, hooks=[Keep()])) as app:
        job, client = app.task(name="noop")(lambda: None).enqueue(), local(app)
        assert "kept for the audit" in confirm(client, f"/jobs/{job.id}/delete").text
        for path in "/jobs/99", f"/jobs/{'9' * 30}", "/batches/99", "/nowhere", "/static/../x":
            assert client.get(path).status_code == 404, path
        for query in "state=x", "before=x", "batch=1.5", "q=a%00b", f"task={'x' * 999}":
            assert client.get(f"/jobs?{query}").status_code == 400, query
        assert client.get("/?range=1y").status_code == 400


def test_no_page_shows_the_database_password(postgres_url):
    url = postgres_url.replace("postgres@", "postgres:hunter2@")
    for address, code in (url, 200), (f"{url}_typo", 503):
        with closing(App(address)) as app:
            if code == 200:
                app.task(name="copy")(lambda dsn: None).enqueue(url)
            for path in [*SECTIONS, "/jobs/1"]:
                page = local(app).get(path)
                assert page.status_code == code and "hunter2" not in page.text


def status_as(account, port):
    request = r"GET /static/icon.svg HTTP/1.0\r\nHost: localhost\r\n\r\n"
    script = f"exec 3<>/dev/tcp/127.0.0.1/{port}; printf '{request}' >&3; head -1 <&3"
    return subprocess.check_output(["bash", "-c", script], user=account, text=True).split()[1]


def test_the_command_serves_its_own_account_and_wants_a_password_for_more(
    make_project, sqlite_url, run
):
    for options in ["--host", "0.0.0.0"], ["--allow-host", "example.com"]:
        answer = run("dashboard", "--url", sqlite_url, *options)
        assert answer.code == 2 and "needs a password" in answer.err

    project = make_project(sqlite_url)
    project.write("")
    process = project.start("-m", "onward", "dashboard", "shop:app", "--port", 0)
    address = wait_until(lambda: re.search(r"http://127.0.0.1:(\d+)\n", process.output()), 60)
    with httpx.Client(base_url=address[0].strip(), timeout=60, trust_env=False) as client:
        wait_until(lambda: "No worker is running" in client.get("/").text, 60)
    if os.geteuid() == 0:
        assert status_as("root", address[1]) == "200" and status_as("nobody", address[1]) == "403"
    taken = run("dashboard", "--url", sqlite_url, "--port", address[1])
    assert taken.code == 1 and "cannot listen" in taken.err


@sqlite_only
def test_a_batch_with_one_job_in_ten_ended_shows_ten_percent(app, noop):
    with app.batch() as batch:
        first, *_ = [batch.add(noop.bind()) for _ in range(10)]
    app.jobs.cancel(first)
    assert '"big">10%' in local(app).get(f"/batches/{batch.id}").text


@sqlite_only
def test_the_tabs_of_nested_batches_stay_inside_their_parent(app):
    parent = app.batches.open()
    page = local(app).get(f"/batches?parent={parent.id}").text
    assert f'href="/batches?state=sealed&amp;parent={parent.id}"' in page


def test_a_parked_job_shows_its_wait_and_its_children(app):
    @app.task(queue="elsewhere")
    def ship():
        pass

    @app.task
    def order():
        with suppress(WaitTimeout):
            current_job().receive("paid", timeout=0)
        current_job().call("<b>parcel", ship.bind())

    job, client = order.enqueue(), local(app)
    with app.worker(queues=["default"]):
        wait_until(lambda: app.explain(job).waits)
    [child] = app.explain(job).children
    page = client.get(f"/jobs/{job.id}").text
    assert "Parked in call <code>&lt;b&gt;parcel" in page and "came in time" in page
    assert f'href="/jobs/{child.id}"' in page.partition("<h2>Children")[2]
    assert f'Child of</dt><dd><a href="/jobs/{job.id}"' in client.get(f"/jobs/{child.id}").text


@pytest.mark.empty_database
def test_read_only_creates_no_tables(app, project, run, monkeypatch):
    client = local(app, read_only=True)
    for path in [*SECTIONS, "/jobs/1"]:
        page = client.get(path)
        assert page.status_code == 503 and "There is no queue" in page.text, path
    project.write("")
    monkeypatch.syspath_prepend(project.folder)
    answer = run("dashboard", "shop:app", "--read-only", "--port", 0)
    assert answer.code == 1 and "there is no queue" in answer.err
    assert app.stored_format() == 0
    app.migrate()
    assert client.get("/").status_code == 200


@sqlite_only
def test_refreshes_of_a_slow_page_share_one_read_and_get_its_result(app, monkeypatch):
    client, may_answer, reads = local(app), threading.Event(), []
    client.get("/workers")
    monkeypatch.setattr(app.workers, "status", lambda: reads.append(may_answer.wait(60)) or [])
    monkeypatch.setattr("onward.dashboard.reading.REFRESH_WAIT", 0.01)
    for limit in "KEPT_FOR", "STUCK_AFTER":
        monkeypatch.setattr(f"onward.dashboard.reading.{limit}", 600)

    def refreshed():
        return client.get("/workers", headers={"x-onward-refresh": "1"}).status_code

    assert [refreshed() for _ in range(3)] == [202] * 3
    may_answer.set()
    wait_until(lambda: refreshed() == 200)
    assert reads == [True]


@sqlite_only
def test_refreshes_share_estimates_for_a_while_but_never_exact_counts(app, noop, monkeypatch):
    def ready(**headers):
        page = local(app).get("/", headers=headers).text
        return re.search(r"Ready</span>\s*<span[^>]*>([^<]*)", page)[1]

    refreshing = {"x-onward-refresh": "1"}
    monkeypatch.setattr("onward.dashboard.reading.REFRESH_WAIT", 100)
    monkeypatch.setattr("onward.dashboard.pages.overview.SAMPLE_LASTS", 600)
    monkeypatch.setattr("onward.monitoring.job_counts.CAP", 3)
    assert ready() == "0"
    noop.enqueue()
    assert ready(**refreshing) == "1"
    app.enqueue_many(noop.using(delay=600).bind() for _ in range(9))
    ready()
    noop.enqueue()
    assert (ready(**refreshing), ready()) == ("1", "2")


@sqlite_only
def test_a_slow_page_is_waited_for_while_its_database_answers(app, monkeypatch):
    client, status = local(app), app.workers.status
    monkeypatch.setattr("onward.dashboard.reading.VISIT_WAIT", 0.4)
    monkeypatch.setattr("onward.dashboard.reading.SLOW_VISIT_WAIT", 100)
    monkeypatch.setattr(app.workers, "status", lambda: time.sleep(0.6) or status())
    wait_until(lambda: client.get("/workers").status_code == 200, 60)
