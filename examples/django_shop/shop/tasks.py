from django.core.mail import send_mail
from django.tasks import task

from onward import Retry
from onward.integrations.django import bind, get_app, options
from shop.models import Customer, Product

OWNER = "owner@example.com"


@task(queue_name="mail")
@options(retry=Retry(attempts=5))
def welcome(customer_id):
    customer = Customer.objects.get(id=customer_id)
    send_mail("Welcome to the shop", "We are glad to have you.", OWNER, [customer.email])


@task
def import_products(rows):
    products = {row["sku"]: Product(**row) for row in rows}
    Product.objects.bulk_create(
        products.values(),
        update_conflicts=True,
        unique_fields=["sku"],
        update_fields=["name", "cents"],
    )


@task(queue_name="mail")
def tell_owner(subject):
    send_mail(subject, "", OWNER, [OWNER])


@task
@options(unique="export:{customer_id}")
async def export_customer(customer_id):
    customer = await Customer.objects.aget(id=customer_id)
    return {"email": customer.email, "joined_at": customer.joined_at.isoformat()}


@task
def nightly_report():
    tell_owner.enqueue(f"Customers so far: {Customer.objects.count()}")


get_app().schedule("nightly report", bind(nightly_report), cron="30 2 * * *", tz="Europe/Berlin")
