"""Every test that takes `url` or `app` runs on every database.

That database has Onward's tables already, unless the test is marked `empty_database`. Those of
`sqlite_url`, `postgres_url` and `mysql_url` have none.

ONWARD_TEST_DATABASES=sqlite,mysql chooses some. Tests that need another are then left out.
To keep the suite short, MySQL runs only the tests of ALWAYS_ON_MYSQL unless that variable names it.
A test in a browser, or one marked `above_the_database`, runs on MySQL only in place of PostgreSQL.
"""

import compileall
import gc
import os
import shutil
import signal
import sys
from contextlib import closing

import pytest

import onward
from rig import ROOT, MySQL, Postgres, find_binaries, find_mysqld
from rig.citus import has_citus
from tests.support.databases import ReusedPostgres, SqliteCopies, migrated
from tests.support.project import Project

DATABASES = os.environ.get("ONWARD_TEST_DATABASES", "sqlite,postgres,mysql").split(",")
ALWAYS_ON_MYSQL = ("tests/engine/", "tests/database/mysql/")


def need(found, what):
    """Skip for lack of a program or library, unless everything is required, as in CI."""
    if not found:
        if os.environ.get("ONWARD_TEST_REQUIRE_ALL"):
            pytest.fail(f"{what} is required here, and was not found")
        pytest.skip(f"{what} was not found")


def launch_chromium(playwright):
    # The whole browser draws a window's own controls for each page, at three times the cost.
    program = shutil.which("chromium-headless-shell") or shutil.which("chromium")
    need(program, "chromium")
    return playwright.chromium.launch(executable_path=program)


def pytest_configure(config):
    # A shell's background command ignores Ctrl+C, and the tests' processes would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # Under PYTHONDONTWRITEBYTECODE each of a thousand processes would compile all of Onward.
    sys.dont_write_bytecode = False
    if not hasattr(config, "workerinput"):
        for folder in "src", "rig", "chaos", "bench":
            compileall.compile_dir(ROOT / folder, quiet=2)


def pytest_collection_finish():
    # Otherwise every full collection walks over all the tests and their libraries.
    gc.freeze()


def pytest_collection_modifyitems(config, items):
    def is_chosen(item):
        given = item.callspec.params if hasattr(item, "callspec") else {}
        named = [str(given.get(name)).partition("/")[0] for name in ("url", "kind", "database")]
        needed = {*named, *item.fixturenames} & {"sqlite", "postgres", "mysql"}
        is_above = item.get_closest_marker("above_the_database") or "browser" in item.fixturenames
        if is_above and "mysql" in needed and "postgres" in DATABASES:
            return False
        if "mysql" in needed and "ONWARD_TEST_DATABASES" not in os.environ:
            return item.nodeid.startswith(ALWAYS_ON_MYSQL)
        return needed <= {*DATABASES}

    config.hook.pytest_deselected(items=[item for item in items if not is_chosen(item)])
    items[:] = filter(is_chosen, items)


def pytest_terminal_summary(terminalreporter):
    for name, find in ("POSTGRESQL", find_binaries), ("MYSQL", find_mysqld), ("CITUS", has_citus):
        if not find():
            terminalreporter.write_sep(
                "!", f"{name} WAS NOT TESTED: no server was found", red=True, bold=True
            )


@pytest.fixture(autouse=True)
def clean_environment(monkeypatch):
    for name in (
        "ONWARD_URL",
        "ONWARD_DIRECT_URL",
        "ONWARD_INSTANCE_ID",
        "ONWARD_SECRET_KEYS",
        "DYNO",
    ):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(scope="session")
def postgres():
    """A server shared by many tests. One that stops its server starts a `Postgres()` of its own."""
    need(find_binaries(), "PostgreSQL")
    with Postgres() as server:
        yield server


@pytest.fixture
def postgres_url(postgres):
    url = postgres.create_database()
    yield url
    postgres.drop_database(url)


@pytest.fixture(scope="session")
def mysql():
    """MySQL or MariaDB, shared like `postgres`."""
    need(find_mysqld(), "MySQL or MariaDB")
    with MySQL() as server:
        yield server


@pytest.fixture
def mysql_url(mysql):
    url = mysql.create_database()
    yield url
    mysql.drop_database(url)
    # A test's `schema=` is another database of the shared server.
    for name in mysql.other_databases():
        if not name.startswith("onward_test_"):
            mysql.drop_named(name)


@pytest.fixture
def sqlite_url(tmp_path):
    return f"sqlite:///{tmp_path}/jobs.db"


@pytest.fixture(scope="session")
def sqlite_copies(tmp_path_factory):
    return SqliteCopies(tmp_path_factory.mktemp("template"))


@pytest.fixture
def migrated_sqlite_url(sqlite_copies, sqlite_url):
    return sqlite_copies.copy_to(sqlite_url)


@pytest.fixture(scope="session")
def reused_postgres(postgres):
    with closing(ReusedPostgres(postgres)) as reused:
        yield reused


@pytest.fixture
def migrated_postgres_url(reused_postgres):
    with reused_postgres.lend() as url:
        yield url


@pytest.fixture
def migrated_mysql_url(mysql_url):
    return migrated(mysql_url)


@pytest.fixture(params=["sqlite", "postgres", "mysql"])
def url(request):
    empty = f"{request.param}_url"
    # A test that takes both, as for a proxy, means one database.
    if empty in request.fixturenames or request.node.get_closest_marker("empty_database"):
        return request.getfixturevalue(empty)
    return request.getfixturevalue(f"migrated_{empty}")


@pytest.fixture
def app(url):
    app = onward.App(url)
    yield app
    app.close()


@pytest.fixture
def make_project(tmp_path):
    """Makes a `Project` for a URL, and ends its processes afterwards."""
    projects = []

    def make(url):
        projects.append(Project(tmp_path / f"project{len(projects)}", url))
        return projects[-1]

    yield make
    for project in projects:
        project.close()


@pytest.fixture
def project(url, make_project):
    project = make_project(url)
    yield project
    project.close()
