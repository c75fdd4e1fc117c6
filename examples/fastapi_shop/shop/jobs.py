"""The shop's background work."""

from pydantic import BaseModel, Field
from sqlalchemy import func, select

from onward import App, Limit, current_job
from shop.db import URL, Customer, Mail, Product, Session

OWNER = "owner@example.com"

app = App(URL)


class ProductRow(BaseModel):
    sku: str = Field(min_length=1, pattern=r"^[\w-]+$")
    name: str = Field(min_length=1, pattern=r"^[^\x00]*$")
    cents: int = Field(ge=0, lt=2**31)


async def mail_and_finish(recipient: str, subject: str) -> None:
    """The mail and the job's end are one commit, so a crash cannot send it twice."""
    async with Session.begin() as session:
        session.add(Mail(recipient=recipient, subject=subject))
        await current_job().acomplete(connection=session)


@app.task(queue="mail")
async def welcome(customer_id: int) -> None:
    async with Session() as session:
        customer = await session.get_one(Customer, customer_id)
    await mail_and_finish(customer.email, "Welcome to the shop")


# One at a time, since two chunks may hold the same product.
@app.task(limit=Limit(1))
async def import_products(rows: list[ProductRow]) -> None:
    async with Session.begin() as session:
        for done, row in enumerate(rows, start=1):
            await session.merge(Product(**row.model_dump()))
            current_job().report(done, len(rows))


@app.task(queue="mail")
async def announce_import(outcome: str) -> None:
    batch = current_job().batch
    assert batch is not None
    await mail_and_finish(OWNER, f"Import {batch.id} {outcome}")


@app.task(unique="export:{customer_id}")
async def export_customer(customer_id: int) -> dict[str, str | list[str]]:
    async with Session() as session:
        customer = await session.get_one(Customer, customer_id)
        mail = select(Mail.subject).where(Mail.recipient == customer.email).order_by(Mail.id)
        return {"email": customer.email, "mail": list(await session.scalars(mail))}


@app.task(queue="mail")
async def nightly_report() -> None:
    async with Session() as session:
        customers = await session.scalar(select(func.count(Customer.id)))
    await mail_and_finish(OWNER, f"Customers so far: {customers}")


app.schedule("nightly report", nightly_report.bind(), cron="30 2 * * *", tz="Europe/Berlin")
