"""Creates Onward's tables along with Django's."""

from typing import Any

from django.apps import AppConfig
from django.db import transaction
from django.db.models.signals import post_migrate

from onward.integrations.django.backend import onward_backends
from onward.integrations.django.borrowing import under_test
from onward.maintenance.for_tests import empty_tables


class OnwardConfig(AppConfig):
    name = "onward.integrations.django"
    label = "onward"
    verbose_name = "Onward"

    def ready(self) -> None:
        post_migrate.connect(_migrate, sender=self)


def _migrate(using: str, **details: Any) -> None:
    for backend in onward_backends():
        if backend.database != using:
            continue
        if not under_test():
            backend.app.migrate()
            continue
        with transaction.atomic(using):
            backend.app.migrate()
            # This is also how a TransactionTestCase says that it has flushed Django's tables.
            backend.app._client.database.run("empty the tables", empty_tables)
