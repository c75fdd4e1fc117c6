"""Defers an action until a transaction on some other database has committed."""

from collections.abc import Callable
from typing import Any

from onward.database import adapters, bridge
from onward.errors import InvalidConnection

Action = Callable[[], object]


def defer(owner: Any, action: Action) -> None:
    cls: type = type(owner)
    kind = adapters.kind_of(cls) or ""
    if kind.startswith("django."):
        _defer_in_django(owner, action)
    elif kind.startswith("sqlalchemy.") and kind.lower().endswith("session"):
        session = owner() if "scoped" in kind else owner
        _Deferred.of(getattr(session, "sync_session", session)).add(action)
    else:
        raise InvalidConnection(
            f"after_commit= takes a SQLAlchemy session or a Django connection, not {cls.__name__}; "
            "other drivers do not announce their commits"
        )


def _defer_in_django(connection: Any, action: Action) -> None:
    if bridge.is_active():
        from asgiref.sync import sync_to_async

        bridge.wait(sync_to_async(_defer_in_django)(connection, action))
    else:
        connection.on_commit(action)


class _Deferred:
    """What waits for one SQLAlchemy session, each action under the savepoint it was made in."""

    @classmethod
    def of(cls, session: Any) -> "_Deferred":
        if cls not in session.info:
            session.info[cls] = cls(session)
        deferred: _Deferred = session.info[cls]
        return deferred

    def __init__(self, session: Any) -> None:
        from sqlalchemy import event

        self._session = session
        self._waiting: dict[Any, list[Action]] = {}
        self._committed: Any = None
        event.listen(session, "after_commit", self._note_commit)
        event.listen(session, "after_transaction_end", self._end)

    def _innermost(self) -> Any:
        return self._session.get_nested_transaction() or self._session.get_transaction()

    def add(self, action: Action) -> None:
        self._waiting.setdefault(self._innermost() or self._session.begin(), []).append(action)

    def _note_commit(self, session: Any) -> None:
        self._committed = self._innermost()

    def _end(self, session: Any, transaction: Any) -> None:
        actions = self._waiting.pop(transaction, [])
        if transaction is not self._committed or not actions:
            return
        if transaction.nested:
            self._waiting.setdefault(self._innermost(), []).extend(actions)
            return
        errors = []
        for action in actions:
            try:
                _run(action)
            except Exception as error:
                error.add_note(
                    "The session has committed, but its after_commit job was not stored."
                )
                errors.append(error)
        if errors:
            raise errors[0]


def _run(action: Action) -> None:
    from sqlalchemy.util import concurrency

    if concurrency.in_greenlet():
        # An AsyncSession is committing, and its loop must not be blocked.
        concurrency.await_only(bridge.call(action))
    else:
        action()
