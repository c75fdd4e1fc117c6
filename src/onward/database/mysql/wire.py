"""Sends statements over the socket on which PyMySQL has logged in, and reads their rows.

PyMySQL's cursors take longer to read a claim than the server takes to make it, and could not give
up a statement at a deadline.
"""

import select
import socket
from collections.abc import Callable
from typing import Any

import pymysql
from pymysql.constants import CR, FIELD_TYPE, SERVER_STATUS

from onward.database.silence import BRIEF, LOOK_EVERY, IsWorking, Silence
from onward.database.sql import Row

#: A longer packet travels in parts of this size.
_PART = 0xFFFFFF
_QUERY, _OK, _NULL, _END, _ERROR = b"\x03", 0x00, 0xFB, 0xFE, 0xFF
#: How many bytes hold a number that does not fit into its first.
_WIDTHS = {0xFC: 2, 0xFD: 3, 0xFE: 8}

Decoder = Callable[[bytes], Any]
#: Chooses by a column's type, and whether its character set is binary.
Decoders = Callable[[int, bool], Decoder]


def _decimal(digits: bytes) -> float:
    return float(digits) if b"." in digits else int(digits)


_NUMBERS: dict[int, Decoder] = {
    **dict.fromkeys((FIELD_TYPE.TINY, FIELD_TYPE.SHORT, FIELD_TYPE.LONG, FIELD_TYPE.LONGLONG), int),
    FIELD_TYPE.DOUBLE: float,
    FIELD_TYPE.NEWDECIMAL: _decimal,
}


def numbers_and_text(kind: int, is_binary: bool) -> Decoder:
    return _NUMBERS.get(kind, bytes.decode)


def like_pymysql(kind: int, is_binary: bool) -> Decoder:
    convert: Any = pymysql.converters.decoders.get(kind, pymysql.converters.through)
    if convert is pymysql.converters.through:
        return bytes if is_binary and kind != FIELD_TYPE.JSON else bytes.decode
    return lambda data: convert(data.decode())


class Wire:
    def __init__(self, connected: socket.socket) -> None:
        self.socket = connected
        self.retry_policy = BRIEF
        self.is_working: IsWorking | None = None
        #: Whether a reply has not been read to its end.
        self.is_busy = False
        self.status = 0
        self._data, self._at = b"", 0
        self._input = select.poll()
        self._input.register(connected, select.POLLIN)
        connected.settimeout(LOOK_EVERY)

    def has_input(self) -> bool:
        return bool(self._input.poll(0))

    def send(self, text: str) -> None:
        """Any number of statements. The server stops at the first that fails."""
        payload = _QUERY + text.encode()
        parts = (payload[start : start + _PART] for start in range(0, len(payload) + 1, _PART))
        framed = b"".join(
            (len(it) | n << 24).to_bytes(4, "little") + it for n, it in enumerate(parts)
        )
        unsent = memoryview(framed)
        self.is_busy = True
        while unsent:
            unsent = unsent[self._patiently(self.socket.send, unsent) :]

    def receive(self, decoders: Decoders = numbers_and_text) -> list[Row]:
        """The rows of the last statement that is a query."""
        rows: list[Row] = []
        while self.is_busy:
            packet = self._packet()
            if packet[0] == _OK:
                at = _number(packet, _number(packet, 1)[1])[1]
            else:
                columns = [self._packet() for _ in range(_number(packet, 0)[0])]
                self._packet()
                rows, packet = self._rows([decoders(it[-6], it[-12] == 63) for it in columns])
                at = 3
            self.status = packet[at] | packet[at + 1] << 8
            self.is_busy = bool(self.status & SERVER_STATUS.SERVER_MORE_RESULTS_EXISTS)
        return rows

    def _rows(self, decoders: list[Decoder]) -> tuple[list[Row], bytes]:
        """Also returns the packet that ends them."""
        rows: list[Row] = []
        while (packet := self._packet())[0] != _END or len(packet) > 8:
            row: list[Any] = []
            at = 0
            for decode in decoders:
                size = packet[at]
                at += 1
                if size == _NULL:
                    row.append(None)
                    continue
                if size > _NULL:
                    size, at = _number(packet, at - 1)
                row.append(decode(packet[at : (at := at + size)]))
            rows.append(tuple(row))
        return rows, packet

    def _packet(self) -> bytes:
        packet = part = self._part()
        while len(part) == _PART:
            packet += (part := self._part())
        if packet[0] == _ERROR:
            self.is_busy = False
            pymysql.err.raise_mysql_exception(packet)
        return packet

    def _part(self) -> bytes:
        while True:
            data, at = self._data, self._at
            end = at + 4
            if end <= len(data):
                end += data[at] | data[at + 1] << 8 | data[at + 2] << 16
                if end <= len(data):
                    self._at = end
                    return data[at + 4 : end]
            self._fill(end - len(data))

    def _fill(self, missing: int) -> None:
        chunks = [self._data[self._at :]]
        while missing > 0:
            if not (chunk := self._patiently(self.socket.recv, 65_536)):
                raise lost("the server closed the connection")
            chunks.append(chunk)
            missing -= len(chunk)
        self._data, self._at = b"".join(chunks), 0

    def _patiently(self, transfer: Callable[[Any], Any], argument: Any) -> Any:
        silence = None
        while True:
            try:
                return transfer(argument)
            except OSError as error:
                if error.errno or not isinstance(error, TimeoutError):
                    raise lost(f"the connection to the server was lost: {error}") from None
            silence = silence or Silence(self.retry_policy, self.is_working, lost)
            silence.check()


def lost(reason: str) -> pymysql.OperationalError:
    return pymysql.OperationalError(CR.CR_SERVER_LOST, reason)


def _number(packet: bytes, at: int) -> tuple[int, int]:
    """The number at this place, and the place after it."""
    if width := _WIDTHS.get(packet[at]):
        return int.from_bytes(packet[at + 1 : at + 1 + width], "little"), at + 1 + width
    return packet[at], at + 1
