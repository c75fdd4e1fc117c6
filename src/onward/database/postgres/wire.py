"""Sends statements through libpq itself.

psycopg's cursors cost as much as the server spends on a small statement, and would wait for ever
on a connection that goes silent without closing.
"""

import select
from itertools import count
from typing import Any

import psycopg
from psycopg import errors
from psycopg.adapt import PyFormat, Transformer
from psycopg.pq import ExecStatus
from psycopg.pq.abc import PGresult

from onward.database.silence import BRIEF, LOOK_EVERY, IsWorking, Silence
from onward.database.sql import Row

MOST_PREPARED = 256
#: A text, and the types of its parameters.
_Statement = tuple[str, tuple[int, ...] | None]
_FINE = (ExecStatus.TUPLES_OK, ExecStatus.COMMAND_OK, ExecStatus.EMPTY_QUERY)
_COPYING = (ExecStatus.COPY_IN, ExecStatus.COPY_OUT)
_DEALLOCATED = "26000"
# What a prepared statement raises once its tables have changed, or it has been deallocated.
_OUTDATED_STATES = ("0A000", "42", _DEALLOCATED)
_DO_NOT_PREPARE = b""


class Wire:
    def __init__(self, raw: psycopg.Connection[Row]) -> None:
        self.retry_policy = BRIEF
        #: Off until it is known that no pooler swaps the session underneath.
        self.prepares = False
        self.is_working: IsWorking | None = None
        self._libpq = raw.pgconn
        self._transformer = Transformer(raw)
        self._prepared: dict[_Statement, bytes | None] = {}
        self._names = (b"onward%d" % number for number in count())
        self._socket = select.poll()
        self._socket.register(raw.fileno(), select.POLLIN)
        self._socket_or_writable = select.poll()
        self._socket_or_writable.register(raw.fileno(), select.POLLIN | select.POLLOUT)

    def command(self, text: str) -> None:
        """Any number of statements without parameters, in one round trip."""
        self._libpq.send_query(text.encode())
        self._finish()

    def execute(self, text: str, values: tuple[Any, ...]) -> list[Row]:
        libpq, transformer = self._libpq, self._transformer
        dumped = transformer.dump_sequence(values, [PyFormat.TEXT] * len(values))
        statement = text, transformer.types
        if name := self._prepared.get(statement) or self._prepare(statement):
            libpq.send_query_prepared(name, dumped)
        else:
            libpq.send_query_params(text.encode(), dumped, transformer.types)
        try:
            result = self._finish()
        except psycopg.Error as error:
            if name and (error.sqlstate or "").startswith(_OUTDATED_STATES):
                if error.sqlstate == _DEALLOCATED:
                    self._prepared.clear()
                else:
                    self._prepared[statement] = _DO_NOT_PREPARE
                vars(error)["outdated"] = True
            raise
        if not result.ntuples:
            return []
        transformer.set_pgresult(result)
        rows: list[Row] = transformer.load_rows(0, result.ntuples, tuple)
        transformer.set_pgresult(None)
        return rows

    def _prepare(self, statement: _Statement) -> bytes | None:
        """A statement is prepared when it comes a second time."""
        if not self.prepares or self._prepared.get(statement) == _DO_NOT_PREPARE:
            return None
        if statement not in self._prepared:
            if len(self._prepared) >= MOST_PREPARED:
                self._prepared.clear()
                self.command("DEALLOCATE ALL")
            self._prepared[statement] = None
            return None
        name = next(self._names)
        self._libpq.send_prepare(name, statement[0].encode(), statement[1])
        self._finish()
        self._prepared[statement] = name
        return name

    def has_input(self) -> bool:
        return bool(self._socket.poll(0))

    def _finish(self) -> PGresult:
        libpq = self._libpq
        while libpq.flush():
            self._send_more()
        last = None
        try:
            self._receive()
            while True:
                while libpq.is_busy():
                    self._receive()
                if (result := libpq.get_result()) is None:
                    break
                if result.status in _COPYING:
                    # libpq would give this same result for ever.
                    raise psycopg.NotSupportedError("COPY cannot use STDIN or STDOUT here")
                last = result
        except psycopg.OperationalError:
            # A server that hangs up has often said why.
            if last is None or last.status in _FINE:
                raise
        if last is None or last.status not in _FINE:
            raise _error(last)
        return last

    def _send_more(self) -> None:
        self._wait(or_writable=True)
        self._libpq.consume_input()

    def _receive(self) -> None:
        if not self._is_ready_soon():
            # The end of a long TLS record may wait in OpenSSL, where no poll sees it.
            self._libpq.consume_input()
            if not self._libpq.is_busy():
                return
            self._wait()
        self._libpq.consume_input()

    def _is_ready_soon(self, *, or_writable: bool = False) -> bool:
        socket = self._socket_or_writable if or_writable else self._socket
        return bool(socket.poll(LOOK_EVERY * 1000))

    def _wait(self, *, or_writable: bool = False) -> None:
        silence = Silence(self.retry_policy, self.is_working, psycopg.OperationalError)
        while not self._is_ready_soon(or_writable=or_writable):
            silence.check()


def may_be_outdated(error: psycopg.Error) -> bool:
    """Whether the statement may have failed only for being prepared. It no longer is."""
    return "outdated" in vars(error)


def _error(result: PGresult | None) -> psycopg.Error:
    error = errors.error_from_result(result) if result else None
    if error is not None and error.sqlstate is not None:
        return error
    # An error without a SQLSTATE comes from libpq itself, and means a broken connection.
    return psycopg.OperationalError(str(error or "the server sent no result"))
