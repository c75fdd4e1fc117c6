import sys
from importlib.util import find_spec

import pytest

from tests.conftest import need


def need_django():
    if sys.version_info < (3, 12):
        reason = "Django 6 needs Python 3.12: `make test-django` runs these tests"
        pytest.skip(reason, allow_module_level=True)
    need(find_spec("django"), "Django")
