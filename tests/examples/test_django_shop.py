import pytest

from rig import wait_until
from tests.django_backend.needs import need_django
from tests.examples.serving import EXAMPLES, serving


@pytest.fixture
def project(make_project, sqlite_url):
    need_django()
    return make_project(sqlite_url)


def test_the_shop_serves_and_works(project):
    with serving(project, "django_shop") as (browser, password, process):

        def post(path, **form):
            token = {"csrfmiddlewaretoken": browser.cookies["csrftoken"]}
            return browser.post(path, data=form | token)

        assert [post("/customers", email="ada@example.com").status_code for _ in "12"] == [302, 400]
        wait_until(lambda: "Subject: Welcome to the shop" in process.output(), timeout=60)
        post("/imports", csv="sku,name,cents\ntea,Assam,650\n")
        wait_until(lambda: "Subject: The import is done" in process.output(), timeout=60)
        assert "1 of 1 chunks, finished" in browser.get("/").text

        export = post("/customers/1/exports").headers["location"]
        wait_until(lambda: browser.get(export).json()["status"] == "SUCCESSFUL", timeout=60)
        assert browser.get(export).json()["data"]["email"] == "ada@example.com"

        login = browser.get("/onward/schedules").headers["location"]
        assert login.startswith("/admin/login/")
        post(login, username="owner", password=password)
        assert "nightly report" in browser.get("/onward/schedules").text


def test_its_own_tests_pass(project):
    tests = project.start(EXAMPLES / "django_shop" / "manage.py", "test", "shop")
    assert tests.wait(100) == 0 and "Ran 4 tests" in tests.output()
    assert not list(project.folder.glob("*.db"))
