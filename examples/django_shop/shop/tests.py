from datetime import timedelta

from django.core import mail
from django.test import TestCase

from onward.integrations.django.testing import Harness
from shop import tasks
from shop.models import Customer, Product


class ShopTests(TestCase):
    def setUp(self):
        self.queue = self.enterContext(Harness())

    def test_a_new_customer_is_welcomed(self):
        self.client.post("/customers", {"email": "ada@example.com"})
        self.queue.assert_enqueued(tasks.welcome, customer_id=Customer.objects.get().id)
        self.queue.drain()
        self.assertEqual([message.to for message in mail.outbox], [["ada@example.com"]])

    def test_an_import_runs_in_chunks_and_tells_the_owner(self):
        rows = "".join(f"tea-{n},Tea {n},{n}\n" for n in range(250))
        self.client.post("/imports", {"csv": "sku,name,cents\n" + rows})
        self.assertContains(self.client.get("/"), "0 of 3 chunks")
        self.queue.drain()
        self.assertEqual(Product.objects.count(), 250)
        self.assertEqual([message.subject for message in mail.outbox], ["The import is done"])

    def test_a_customer_has_one_export_at_a_time(self):
        customer = Customer.objects.create(email="ada@example.com")
        first, second = (self.client.post(f"/customers/{customer.id}/exports") for _ in range(2))
        self.assertEqual(first.url, second.url)
        self.queue.drain()
        self.assertEqual(self.client.get(first.url).json()["data"]["email"], "ada@example.com")

    def test_the_owner_gets_a_report_at_night(self):
        self.queue.advance(timedelta(days=2))
        self.queue.drain()
        self.assertEqual([message.subject for message in mail.outbox], ["Customers so far: 0"])
