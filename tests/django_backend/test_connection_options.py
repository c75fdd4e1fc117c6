from django.db import connection
from store import tasks

from tests.django_backend.conftest import entry_for


def test_an_option_that_is_none_is_left_out_as_by_the_driver(use_database, postgres_url):
    use_database(entry_for(postgres_url) | {"OPTIONS": {"sslmode": None, "hostaddr": None}})
    connection.ensure_connection()
    result = tasks.add.enqueue(1)
    result.refresh()
    assert result.status == "READY"
