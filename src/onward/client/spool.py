"""Calls that wait to be stored, on disk once they outgrow a little memory."""

import struct
from collections.abc import Iterable, Iterator
from tempfile import SpooledTemporaryFile

import msgspec

from onward.client.enqueue import chunks_of
from onward.jobs import submit
from onward.tasks.call import Call

IN_MEMORY = 4 * 1024 * 1024
_LENGTH = struct.Struct("q")
_decode = msgspec.msgpack.Decoder(list[Call]).decode


class Spool:
    """Calls are taken at once, since a generator may change its mind, and can be read again,
    since a transaction may be retried."""

    def __init__(self) -> None:
        self._file = SpooledTemporaryFile(IN_MEMORY)  # noqa: SIM115
        self._length = 0

    def add(self, calls: Call | Iterable[Call]) -> int:
        """Take all of the calls or, if their source raises, none. Returns how many."""
        self._file.seek(self._length)
        count = 0
        for chunk in chunks_of(calls):
            data = msgspec.msgpack.encode(chunk)
            self._file.write(_LENGTH.pack(len(data)) + data)
            count += len(chunk)
        self._length = self._file.tell()
        return count

    def chunks(self) -> Iterator[list[Call]]:
        return submit.in_chunks(self._calls())

    def _calls(self) -> Iterator[Call]:
        self._file.seek(0)
        while self._file.tell() < self._length:
            [length] = _LENGTH.unpack(self._file.read(_LENGTH.size))
            yield from _decode(self._file.read(length))

    def close(self) -> None:
        self._file.close()
