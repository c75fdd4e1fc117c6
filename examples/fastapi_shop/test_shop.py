"""The shop's own tests. No worker runs: `onward_queue` says when jobs do."""

from datetime import timedelta

import httpx
import pytest
from shop import db, jobs
from shop.web import api

pytestmark = pytest.mark.anyio


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
async def client(onward_queue):
    async with (
        db.connected(f"sqlite+aiosqlite:///{onward_queue.path}"),
        httpx.AsyncClient(transport=httpx.ASGITransport(api), base_url="http://shop") as client,
    ):
        yield client


async def outbox(client):
    return (await client.get("/outbox")).json()


async def test_a_new_customer_is_welcomed_once(client, onward_queue):
    first = await client.post("/customers", json={"email": "ada@example.com"})
    second = await client.post("/customers", json={"email": "ada@example.com"})
    assert (first.status_code, second.status_code) == (201, 409)
    onward_queue.assert_enqueued(jobs.welcome, customer_id=first.json()["id"])

    await onward_queue.adrain()
    assert await outbox(client) == [["ada@example.com", "Welcome to the shop"]]


async def test_an_import_reports_its_progress_and_its_end(client, onward_queue):
    rows = "".join(f"tea-{n},Tea {n},{n}\n" for n in range(250))
    started = await client.post("/imports", content="sku,name,cents\n" + rows)
    progress = f"/imports/{started.json()['id']}"
    assert (await client.get(progress)).json()["done"] == 0

    await onward_queue.adrain()
    finished = (await client.get(progress)).json()
    assert finished == {"state": "finished", "chunks": 3, "done": 3, "failed": 0}
    assert len((await client.get("/products")).json()) == 250
    assert await outbox(client) == [[jobs.OWNER, "Import 1 is done"]]


async def test_a_bad_row_starts_no_import(client, onward_queue):
    refused = await client.post("/imports", content="sku,name,cents\ntea,Tea,cheap\n")
    assert refused.status_code == 422
    onward_queue.assert_not_enqueued()


async def test_a_customer_has_one_export_at_a_time(client, onward_queue):
    await client.post("/customers", json={"email": "ada@example.com"})
    await onward_queue.adrain()
    first = (await client.post("/customers/1/exports")).json()
    second = (await client.post("/customers/1/exports")).json()
    assert second == {"id": first["id"], "already_under_way": True}

    await onward_queue.adrain()
    export = (await client.get(f"/exports/{first['id']}")).json()
    assert export["data"] == {"email": "ada@example.com", "mail": ["Welcome to the shop"]}


async def test_the_owner_gets_a_report_each_night(client, onward_queue):
    noon = (onward_queue.now + timedelta(days=1)).replace(hour=12)
    await onward_queue.aadvance(noon)
    await onward_queue.adrain()

    reports = await onward_queue.adrain(over=timedelta(days=3))
    assert [job.task for job in reports] == [jobs.nightly_report.name] * 3
    assert (await outbox(client))[-1] == [jobs.OWNER, "Customers so far: 0"]
