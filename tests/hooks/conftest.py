import pytest

from onward.maintenance import leader
from tests.batches.kit import kit, make_kit  # noqa: F401


@pytest.fixture
def short_deadline(monkeypatch):
    monkeypatch.setattr(leader, "TRANSACTION_DEADLINE", 1.0)
