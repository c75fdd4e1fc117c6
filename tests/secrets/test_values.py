"""Secrets come back as they went in, at any depth, and are stored only encrypted."""

import pickle
import traceback
from dataclasses import dataclass
from datetime import UTC, datetime
from ipaddress import IPv4Address
from typing import Annotated, Any, Literal, NamedTuple, TypedDict

import attrs
import msgspec
import pydantic
import pytest
from pydantic import BaseModel, Field, RootModel, SecretBytes, SecretStr

from onward import App, ConfigurationError, InvalidArgument, Retry, Secret, current_job
from onward.testing import Harness
from tests.secrets.kit import NEW, OLD, TOKEN, assert_hidden, dump

NOON = datetime(2030, 1, 1, 12, tzinfo=UTC)
BINARY = b"\xff\x00" + TOKEN.encode()


@dataclass(frozen=True)
class Login:
    user: str
    password: Secret[str]
    other: Any = None


@attrs.define
class Attrs:
    password: SecretStr


class Struct(msgspec.Struct, frozen=True):
    password: Secret[str]


class Checked(msgspec.Struct):
    value: Any

    def __post_init__(self):
        assert isinstance(self.value, str), f"{self.value} is no text"


class Pair(NamedTuple):
    password: Secret[str]


class Typed(TypedDict):
    password: Secret[str]


class Pin(pydantic.Secret[int]):
    pass


class Model(BaseModel, strict=True, extra="forbid"):
    password: SecretStr = Field(alias="pw", min_length=8)
    at: datetime = NOON
    raw: SecretBytes | None = None
    ours: dict[int, list[Secret[str]]] = {}
    inner: "Model | None" = None


class Revealing(BaseModel):
    password: SecretStr
    pin: Pin

    @pydantic.field_serializer("password")
    def reveal(self, value):
        return value.get_secret_value()

    @pydantic.field_validator("password", mode="before")
    @classmethod
    def check(cls, value):
        assert value.startswith("sk"), f"{value} is no key"
        return value


def echo_task(app, kind):
    def echo(value):
        return value

    echo.__annotations__ = {"value": kind, "return": kind}
    return app.task(echo)


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        (Secret[str], Secret(TOKEN)),
        (Secret[bytes], Secret(BINARY)),
        (Secret, Secret({"token": [TOKEN, 1]})),
        (Secret[tuple[str, datetime]], Secret((TOKEN, NOON))),
        (Secret[Login], Secret(Login(TOKEN, Secret(TOKEN)))),
        (Secret[str] | None, Secret(TOKEN)),
        (str | Secret[str], Secret(TOKEN)),
        (dict[str, list[Secret[str]]], {"a": [Secret(TOKEN)]}),
        (frozenset[Secret[str]], frozenset({Secret(TOKEN), Secret("b")})),
        (SecretStr, SecretStr(TOKEN)),
        (SecretBytes, SecretBytes(BINARY)),
        (Annotated[SecretStr, Field(min_length=8)], SecretStr(TOKEN)),
        (pydantic.Secret[str], pydantic.Secret[str](TOKEN)),
        (Any, {"a": [Secret(TOKEN), SecretStr(TOKEN), Secret(BINARY)]}),
        (Login, Login("ada", Secret(TOKEN), Secret(TOKEN))),
        (Attrs, Attrs(SecretStr(TOKEN))),
        (Struct, Struct(Secret(TOKEN))),
        (Pair, Pair(Secret(TOKEN))),
        (Typed, {"password": Secret(TOKEN)}),
        (Model, Model(pw=TOKEN, raw=BINARY, ours={1: [Secret(TOKEN)]}, inner=Model(pw=TOKEN))),
        (Revealing, Revealing(password=TOKEN, pin=1234)),
        (RootModel[list[SecretStr]], RootModel[list[SecretStr]]([TOKEN])),
    ],
    ids=lambda it: "",
)
def test_a_secret_comes_back_and_is_never_stored_in_the_clear(kind, value):
    app = App()
    echo = echo_task(app, kind)
    with Harness(app) as queue:
        job = echo.enqueue(value)
        queue.assert_enqueued(echo, value=value)
        queue.drain()
        assert job.result() == value
        assert "***" in str(job.raw_args) and job.raw_result == job.raw_args["value"]
        call = echo.bind(value)
        assert_hidden(dump(queue.url), job.args, job.raw_args, call, call.args)


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        (Secret[str], TOKEN),
        (SecretStr, TOKEN),
        (list[Secret[str]], [TOKEN]),
        (list[Secret[str]], TOKEN),
        (Login, Login("ada", TOKEN)),
        (Login, {"user": 1, "password": TOKEN}),
        (Struct, Struct(TOKEN)),
        (Typed, {"passwort": TOKEN}),
        (Model, {"password": TOKEN}),
        (Model, {"password": TOKEN, "at": "never"}),
        (Revealing, {"password": "x" + TOKEN, "pin": 1}),
        (Secret[int], Secret(TOKEN)),
        (Secret[list[str]], Secret((TOKEN, object()))),
        (Annotated[SecretStr, Field(max_length=8)], SecretStr(TOKEN)),
        (str, Secret(TOKEN)),
        (IPv4Address, Secret(TOKEN)),
        (Literal[1.5], Secret(TOKEN)),
        (Checked, {"value": Secret(TOKEN)}),
        (Any, Secret((TOKEN, NOON))),
    ],
    ids=lambda it: "",
)
def test_what_does_not_fit_is_refused_without_being_echoed(kind, value):
    echo = echo_task(App(secret_keys=[NEW]), kind)
    with pytest.raises(InvalidArgument, match="argument 'value'") as refusal:
        echo.bind(value)
    assert_hidden("".join(traceback.format_exception(refusal.value)))


def test_a_stored_secret_that_does_not_fit_is_not_echoed():
    app = App(secret_keys=[NEW])

    @app.task
    def listen():
        current_job().receive("host", type=IPv4Address)

    with Harness(app) as queue:
        earlier_code = App(queue.url, secret_keys=[NEW])
        job = echo_task(earlier_code, Secret[str]).enqueue(Secret(TOKEN))
        earlier_code.close()
        echo_task(app, IPv4Address)
        listener = listen.enqueue()
        app.jobs.send(listener.id, "host", Secret(TOKEN))
        queue.drain(raise_errors=False)
        assert "do not fit" in app.jobs.get(job.id).errors[0].message
        assert "was skipped" in app.jobs.get(listener.id).errors[0].message
        assert_hidden(dump(queue.url))


def test_saving_the_same_secret_again_does_not_renew_the_attempts():
    app = App()

    @app.task(retry=Retry(3, delay=0))
    def stuck():
        current_job().cursor("page", type=Secret[str]).save(Secret(TOKEN))
        raise ValueError

    with Harness(app) as queue:
        stuck.enqueue()
        [job] = queue.drain(raise_errors=False, max_runs=10)
        assert (job.state, len(job.errors)) == ("failed", 3)


def test_replay_from_a_secret_cursor_publishes_nothing_twice():
    app = App()

    @app.task(retry=Retry(2, delay=0))
    def pages():
        job = current_job()
        cursor = job.cursor("page", type=Secret[str], every=3600)
        for number in range(3):
            cursor.save(Secret(f"{TOKEN} {number}"))
            job.publish(number)
        assert job.attempt == 2

    with Harness(app) as queue:
        job = pages.enqueue()
        queue.drain(raise_errors=False)
        assert (job.refresh().attempt, [item.value for item in job.stream()]) == (2, [0, 1, 2])


@pytest.mark.parametrize("value", ["é\ud800", BINARY, 7, ("a", 1)], ids=lambda it: "")
def test_secrets_are_equal_if_their_values_are(value):
    assert Secret(value) == Secret(value) != Secret(value * 2)
    assert Secret("a") != Secret(b"a")


def test_a_secret_does_not_show_itself():
    secret = Secret(TOKEN)
    assert_hidden(f"{secret} {secret!r}", Model(pw=TOKEN, ours={1: [secret]}).model_dump_json())
    assert pickle.loads(pickle.dumps(secret)).reveal() == TOKEN


def test_with_no_key_a_secret_is_refused_at_the_call():
    app = App()

    @app.task
    def use(token: Secret[str] | None): ...

    @app.task
    def make() -> list[Model]: ...

    use.bind(None)
    for call in lambda: use.bind(Secret(TOKEN)), make.bind:
        with pytest.raises(InvalidArgument, match="ONWARD_SECRET_KEYS"):
            call()


def test_meta_takes_no_secret():
    with pytest.raises(InvalidArgument, match="meta=") as refusal:
        echo_task(App(secret_keys=[NEW]), int).using(meta={"token": Secret(TOKEN)})
    assert_hidden(refusal.value)


def test_a_users_data_cannot_pass_for_a_stored_secret():
    echo = echo_task(App(secret_keys=[NEW]), Any)
    stored = msgspec.json.decode(echo.bind(Secret(TOKEN)).payload)["value"]
    with pytest.raises(InvalidArgument):
        echo.bind(stored)
    for harmless in {"$secret": "x"}, {"$secret": "open:zz"}, msgspec.json.encode(stored).decode():
        assert echo.bind(harmless).args == {"value": harmless}


@pytest.mark.parametrize("keys", [["hunter2"], [NEW, None], f"{NEW},hunter2", 7])
def test_a_key_must_be_long(keys):
    with pytest.raises(ConfigurationError, match="secret_keys") as refusal:
        App(secret_keys=keys)
    assert "hunter2" not in str(refusal.value) and NEW not in str(refusal.value)


def test_keys_come_from_the_environment(sqlite_url, monkeypatch):
    job = echo_task(App(sqlite_url, secret_keys=[OLD]), Secret[str]).enqueue(Secret(TOKEN))
    monkeypatch.setenv("ONWARD_SECRET_KEYS", f"{NEW}, {OLD}")
    echo_task(app := App(sqlite_url), Secret[str])
    assert app.jobs.get(job.id).args == {"value": Secret(TOKEN)}


def test_a_parameter_may_become_a_secret_while_it_has_jobs(sqlite_url):
    job = echo_task(App(sqlite_url), str).enqueue(TOKEN)
    echo_task(app := App(sqlite_url, secret_keys=[NEW]), Secret[str])
    assert app.jobs.get(job.id).args == {"value": Secret(TOKEN)}


def test_a_secret_can_be_given_as_text():
    app = App(secret_keys=[NEW])

    @app.task
    def use(token: Secret[str], pin: Secret[int] | None = None): ...

    assert app.bind_text("use", {"token": TOKEN, "pin": "7"}).args == {"token": "***", "pin": "***"}
    with pytest.raises(InvalidArgument, match="'pin'") as refusal:
        app.bind_text("use", {"token": TOKEN, "pin": TOKEN})
    assert_hidden(refusal.value)
