"""`app.shards`, and what makes an App's calls cover them."""

import functools
import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from operator import attrgetter
from typing import TYPE_CHECKING, Any

from onward.client.client import Client, UrlSource
from onward.database.bridge import twin
from onward.errors import ConfigurationError, InvalidArgument
from onward.maintenance.duties import Policy
from onward.shards import router
from onward.shards.calls import CALLS
from onward.shards.layout import Layout
from onward.shards.request import Request
from onward.shards.router import Router
from onward.shards.selection import Selection
from onward.shards.shard import PATIENCE, Shard
from onward.tasks import checks
from onward.tasks.checks import Duration
from onward.worker.settings import Settings

if TYPE_CHECKING:
    from onward.app import App
    from onward.worker.worker import Worker


class Shards:
    def __init__(self, app: "App", selection: Selection) -> None:
        self._app = app
        self._selection = selection

    def names(self) -> list[str]:
        """In their order. On Citus this reads the catalogue."""
        return [shard.shard for shard in self._selection.shards()]

    def missing(self, timeout: Duration = PATIENCE) -> dict[str, str]:
        """Those that do not answer now, each with the reason."""
        selection = self._selection
        return {**selection.absent, **selection.split(checks.seconds(timeout, "timeout"))[1]}

    def only(self, *names: str) -> "App":
        """The same app, with its lists, reports, changes and workers narrowed to these shards."""
        chosen = [part.strip() for name in names for part in str(name).split(",") if part.strip()]
        if not chosen:
            raise InvalidArgument("name a shard, or leave the choice out to cover them all")
        selection = self._selection
        for name in chosen:
            shard = selection.router.layout.named(name)
            replace(selection, absent={}).checked(shard)
        absent = {name: why for name, why in selection.absent.items() if name in chosen}
        return _narrowed(self._app, Selection(selection.router, (*dict.fromkeys(chosen),), absent))

    def reachable(self, timeout: Duration = PATIENCE) -> "App":
        """The same app without the shards that are missing now. Its `shards.absent` names them."""
        absent = self.missing(timeout)
        return (
            _narrowed(self._app, replace(self._selection, absent=absent)) if absent else self._app
        )

    @property
    def absent(self) -> dict[str, str]:
        """What `reachable` has left out, each with the reason."""
        return dict(self._selection.absent)

    @contextmanager
    def using(self, shard: Any) -> Iterator[None]:
        """Inside the block, a call with neither `shard=` nor `connection=` goes to this shard."""
        ours = self._selection.router
        token = router.chosen.set(((ours, ours.checked_key(shard)), *router.chosen.get()))
        try:
            yield
        finally:
            router.chosen.reset(token)

    @property
    def _shown(self) -> str:
        layout, names = self._selection.router.layout, self._selection.names
        return router.shown(map(layout.named, names) if names else layout.known)

    @contextmanager
    def _stand_ins(self) -> "Iterator[dict[str, App]]":
        """For a test: swaps the shards for some with no database, and gives an app for each."""
        ours = self._selection.router
        real = ours.layout
        ours.use(real.stand_in())
        try:
            yield {shard.shard: _app_of(self._app, shard) for shard in ours.layout.known}
        finally:
            ours.use(real)

    def _worker(self, settings: Settings, policy: Policy) -> "Worker":
        from onward.shards.worker import ShardedWorker  # Producers need not load asyncio.

        return ShardedWorker(replace(self._selection, absent={}), settings, policy)

    anames = twin(names)
    amissing = twin(missing)
    areachable = twin(reachable)


def use_shards(app: "App", shards: object, url: UrlSource, direct_url: Any) -> None:
    """Give the app these shards, in place of its database or of those that it had."""
    root, layout = app._client, _layout(app._client, shards, url, direct_url)
    root.close()
    if isinstance(root.router, Router):
        root.router.use(layout)
    else:
        root.router = ours = Router(layout)
        _route_calls(app, Selection(ours))


def _layout(root: Client, shards: object, url: UrlSource, direct_url: Any) -> Layout:
    if shards == "citus":
        from onward.shards.citus import CitusLayout

        return CitusLayout(root, url, direct_url)
    if not isinstance(shards, Mapping):
        # The value is not repeated, since it may hold a password.
        raise ConfigurationError('shards= takes a dict of names and URLs, or "citus"')
    if url is not None:
        raise ConfigurationError("give either a URL or shards=; that URL becomes the first shard")
    return Layout(root, shards, direct_url)


def _narrowed(app: "App", selection: Selection) -> "App":
    narrowed = _ordinary(app, app._client)
    _route_calls(narrowed, selection)
    return narrowed


def _ordinary(app: "App", client: Client) -> "App":
    """A copy with the methods of its class, and none of the parts that it makes on first use."""
    copy = object.__new__(kind := type(app))
    vars(copy).update((name, it) for name, it in vars(app).items() if not hasattr(kind, name))
    copy._client = client
    return copy


def _app_of(app: "App", shard: Shard) -> "App":
    shard.app = shard.app or _ordinary(app, shard)
    return shard.app


def _method_of(app: "App", path: str, shard: Shard) -> Any:
    return attrgetter(path)(_app_of(app, shard))


def _route_calls(app: "App", selection: Selection) -> None:
    """Put the sharded form of each call in front of the ordinary one."""
    app.shards = Shards(app, selection)
    for part, calls in CALLS.items():
        owner = getattr(app, part) if part else app
        for name in calls:
            ordinary = functools.partial(_method_of, app, f"{part}.{name}" if part else name)
            sharded = _sharded(getattr(owner, name), calls[name], selection, ordinary)
            setattr(owner, name, sharded)
            if hasattr(owner, f"a{name}"):
                setattr(owner, f"a{name}", twin(sharded))


def _sharded(
    method: Callable[..., Any],
    how: Callable[[Request], Any],
    selection: Selection,
    method_of: Callable[[Shard], Callable[..., Any]],
) -> Callable[..., Any]:
    @functools.wraps(method)
    def call(*args: Any, **kwargs: Any) -> Any:
        given = inspect.signature(method).bind(*args, **kwargs)
        given.apply_defaults()
        return how(Request(selection, method_of, given))

    return call
