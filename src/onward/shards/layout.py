"""Which shards an app has."""

from collections.abc import Collection, Mapping
from typing import Any

from onward.client.client import Client, UrlSource
from onward.errors import ConfigurationError, InvalidArgument
from onward.formatting import listed
from onward.shards.record import MOST_SHARDS, RETIRED, Place
from onward.shards.shard import Shard
from onward.tasks import checks
from onward.tasks.call import ShardKey


class Layout:
    """Shards that the application names."""

    #: Ends the error about a shard whose jobs are lost.
    how_to_start_again = (
        f"keep its place in shards= under another name, with {RETIRED!r} for the URL, and add the "
        "shard again at the end, where it gets new ids"
    )

    def __init__(
        self, root: Client, urls: Mapping[str, UrlSource], direct_urls: Any = None
    ) -> None:
        self.root = root
        direct_urls = direct_urls or {}
        _check(urls, direct_urls)
        places = list(map(Place._make, enumerate(urls)))
        self._retired = {place for place in places if urls[place.name] == RETIRED}
        #: By position. Replaced as a whole, since other threads read it.
        self._shards = {
            place.position: Shard.of(self, place, urls[place.name], direct_urls.get(place.name))
            for place in places
            if place not in self._retired
        }
        self.first = self._shards[0]

    def stand_in(self) -> "Layout":
        """For a test: the same shards, which it must point at databases of its own."""
        places = sorted([*self._retired, *(shard.place for shard in self.known)])
        urls: dict[str, UrlSource]
        urls = {it.name: RETIRED if it in self._retired else no_url for it in places}
        return Layout(self.root, urls)

    @property
    def known(self) -> list[Shard]:
        return list(self._shards.values())

    def current(self) -> list[Shard]:
        """All shards, in their order, as they are now."""
        return self.known

    def gone(self) -> dict[str, str]:
        """Shards with jobs that `current` no longer lists, each with what to do."""
        return {}

    def at(self, position: int) -> Shard | None:
        return self._shards.get(position)

    def named(self, name: str) -> Shard:
        for shard in self.known:
            if shard.shard == name:
                return shard
        # Only now, since this may read a catalogue.
        for shard in self.current():
            if shard.shard == name:
                return shard
        names = listed([shard.shard for shard in self.known], 20)
        raise InvalidArgument(f"there is no shard {name!r}; there are: {names}")

    def pinned(self, name: str, url: str) -> Shard:
        """For an isolated job's process: the shard that its worker knows by this name and URL."""
        return self.named(name)

    def checked_key(self, given: Any) -> ShardKey:
        if not isinstance(given, str):
            raise InvalidArgument(
                f'shard= takes a name, not {given!r}; a table and a value need shards="citus"'
            )
        return self.named(given).shard

    def locate(self, keys: Collection[ShardKey]) -> set[Shard]:
        return {self.named(key) for key in keys if isinstance(key, str)} | self._locate_rows(
            [key for key in keys if not isinstance(key, str)]
        )

    def _locate_rows(self, rows: list[tuple[str, str]]) -> set[Shard]:
        """Only Citus can say where a row is, so this refuses any."""
        for row in rows:
            self.checked_key(row)
        return set()

    def refuse_dropped(self, with_jobs: list[Place]) -> None:
        # By position alone, so that a retired shard's name is free for its successor.
        retired = {place.position for place in self._retired}
        for place in set(with_jobs) - {shard.place for shard in self.known}:
            if place.position not in retired:
                raise ConfigurationError(
                    f"the shard {place.name!r} has been given jobs, and is no longer number "
                    f"{place.position + 1} in shards=. Put it back; or if its jobs are no longer "
                    f"needed, keep its name in that place with {RETIRED!r} for its URL"
                )


def no_url() -> str:
    """For a shard that a test has yet to point at a database."""
    return ""


def _check(urls: Mapping[str, UrlSource], direct_urls: Any) -> None:
    if not 0 < len(urls) <= MOST_SHARDS:
        raise ConfigurationError(f"shards= takes from 1 to {MOST_SHARDS} shards, not {len(urls)}")
    for position, (name, url) in enumerate(urls.items()):
        if "," in checks.name(name, "a shard's name"):
            raise ConfigurationError(f"a shard's name cannot hold a comma, as {name!r} does")
        if not url:
            raise ConfigurationError(f"the shard {name!r} has no URL")
        if url == RETIRED and not position:
            raise ConfigurationError("the first shard has the schedules, and cannot be retired")
    if not isinstance(direct_urls, Mapping) or direct_urls.keys() - urls.keys():
        raise ConfigurationError("with shards=, direct_url= takes a dict with some of their names")
