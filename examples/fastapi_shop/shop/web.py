"""The shop's routes."""

import csv
import io
import os
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from fastapi import FastAPI, HTTPException, Request
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field
from sqlalchemy import select
from sqlalchemy.exc import IntegrityError

from onward import BatchNotFound, JobNotFound
from onward.dashboard import Dashboard
from shop import db, jobs
from shop.db import Customer, Mail, Product, Session
from shop.jobs import ProductRow, app

DASHBOARD_PASSWORD = os.environ.get("DASHBOARD_PASSWORD") or secrets.token_urlsafe(12)
ROWS_A_JOB = 100


@asynccontextmanager
async def lifespan(api: FastAPI) -> AsyncIterator[None]:
    # Async tasks run on this loop, so they share the engine with the routes.
    async with db.connected(db.URL), app.worker():
        yield


api = FastAPI(title="Shop", lifespan=lifespan)
api.mount("/onward", Dashboard(app, password=DASHBOARD_PASSWORD))


@api.exception_handler(JobNotFound)
@api.exception_handler(BatchNotFound)
def not_found(request: Request, error: Exception) -> JSONResponse:
    return JSONResponse({"detail": str(error)}, status_code=404)


class Signup(BaseModel):
    email: str = Field(pattern=r"^[^@\s\x00]+@[^@\s\x00]+$", max_length=254)


@api.post("/customers", status_code=201)
async def sign_up(signup: Signup) -> dict[str, int]:
    try:
        async with Session.begin() as session:
            customer = Customer(email=signup.email)
            session.add(customer)
            await session.flush()
            await jobs.welcome.using(connection=session).aenqueue(customer.id)
    except IntegrityError:
        raise HTTPException(409, "this address has signed up already") from None
    return {"id": customer.id}


@api.post("/imports", status_code=202)
async def start_import(request: Request) -> dict[str, int]:
    """The body is CSV with the columns sku, name and cents."""
    try:
        text = io.StringIO((await request.body()).decode("utf-8-sig"))
        rows = [ProductRow.model_validate(row) for row in csv.DictReader(text)]
    except (ValueError, csv.Error) as error:
        raise HTTPException(422, str(error)) from None
    async with app.batch(
        name="product import",
        on_success=jobs.announce_import.bind("is done"),
        on_failure=jobs.announce_import.bind("has failed"),
    ) as batch:
        starts = range(0, len(rows), ROWS_A_JOB)
        batch.add(jobs.import_products.bind(rows[n : n + ROWS_A_JOB]) for n in starts)
    return {"id": batch.id}


@api.get("/imports/{batch_id}")
async def import_progress(batch_id: int) -> dict[str, Any]:
    batch = await app.batches.aget(batch_id)
    return {
        "state": batch.state,
        "chunks": batch.total,
        "done": batch.succeeded,
        "failed": batch.failed,
    }


@api.post("/customers/{customer_id}/exports", status_code=202)
async def start_export(customer_id: int) -> dict[str, Any]:
    async with Session() as session:
        if await session.get(Customer, customer_id) is None:
            raise HTTPException(404, "there is no such customer")
    job = await jobs.export_customer.aenqueue(customer_id)
    return {"id": job.id, "already_under_way": job.duplicate}


@api.get("/exports/{job_id}")
async def export(job_id: int) -> dict[str, Any]:
    job = await app.jobs.aget(job_id)
    if job.task != jobs.export_customer.name:
        raise HTTPException(404, "there is no such export")
    return {"state": job.state, "data": job.raw_result}


@api.get("/products")
async def products() -> list[ProductRow]:
    async with Session() as session:
        found = await session.scalars(select(Product).order_by(Product.sku))
        return [ProductRow.model_validate(product, from_attributes=True) for product in found]


@api.get("/outbox")
async def outbox() -> list[tuple[str, str]]:
    async with Session() as session:
        found = await session.scalars(select(Mail).order_by(Mail.id))
        return [(mail.recipient, mail.subject) for mail in found]
