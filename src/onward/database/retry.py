"""The one retry layer: every transaction on Onward's own connections passes through here."""

import logging
import random
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from onward.clock import monotonic
from onward.database.context import Context
from onward.database.dialect import Dialect, Fault, Mode
from onward.database.pool import Pool
from onward.database.retry_policy import Abandoned, RetryPolicy
from onward.database.transaction import Transaction
from onward.errors import DatabaseError, DatabaseUnavailable, OutcomeUnknown

log = logging.getLogger("onward.database")
T = TypeVar("T")

FIRST_WAIT = 0.02
# A server that has never answered is more likely mistyped than restarting.
FIRST_CONTACT_LIMIT = 3.0


class RowHeld(DatabaseError):
    """An impatient transaction met a lock."""


class IdTaken(DatabaseError):
    """A new row was given the id of an older one."""


def transact(
    pool: Pool,
    dialect: Dialect,
    context: Context,
    operation: str,
    work: Callable[[Transaction], T],
    mode: Mode,
    retry_policy: RetryPolicy,
) -> tuple[T, Transaction]:
    """Run `work` in a transaction until it commits, or the policy gives up."""
    attempt, met_lock = 0, False
    started = monotonic()
    queue_for = None if retry_policy.background else retry_policy.give_up_after
    while True:
        connection, fault, committed = None, None, False
        try:
            connection, may_wait = pool.take(mode, queue_for=queue_for, met_lock=met_lock)
            tx = Transaction(connection, dialect, context, retry_policy)
            connection.begin(mode, retry_policy, may_wait)
            result = work(tx)
            tx.check_deadline()
            if tx.signals:
                dialect.store_signals(tx)
            connection.commit()
            committed = True
            return result, tx
        except BaseException as error:
            fault = dialect.classify(error)
            in_doubt = False
            if connection is not None:
                in_doubt = connection.may_have_committed(error)
                with suppress(Exception):
                    connection.rollback()
            if fault is None:
                raise
            cause = error
        finally:
            if connection is not None:
                pool.give_back(connection, committed=committed, broken=fault is Fault.LOST)

        attempt += 1
        reason = " ".join(str(cause).split())
        about = f"{operation} on {dialect.location.shown}"
        met_lock = fault is Fault.HELD
        if in_doubt and not retry_policy.repeatable:
            raise OutcomeUnknown(f"{about} may or may not have been committed: {reason}") from cause
        if retry_policy.is_over():
            raise Abandoned from cause
        if fault is Fault.REFUSED:
            raise DatabaseError(f"{about} failed: {reason}") from cause
        if fault is Fault.ID_TAKEN:
            raise IdTaken(f"{about} failed: {reason}") from cause
        if fault is Fault.FULL:
            raise DatabaseUnavailable(
                f"{about} failed, since its disk is full or failing: {reason}"
            ) from cause
        if not retry_policy.patient and met_lock:
            raise RowHeld(f"{about} met a lock: {reason}") from cause
        limit = retry_policy.give_up_after
        if fault is Fault.LOST and not pool.has_connected and not retry_policy.background:
            limit = min(limit, FIRST_CONTACT_LIMIT)
        wait = min(FIRST_WAIT * 2 ** min(attempt - 1, 10), retry_policy.longest_wait)
        wait *= random.uniform(0.5, 1)
        spent = monotonic() - started
        if spent + wait <= limit and not retry_policy.called_off.is_set():
            log.warning(
                "retrying %s in %.2f s (attempt %d%s): %s",
                operation,
                wait,
                attempt,
                f", {retry_policy.context}" if retry_policy.context else "",
                reason,
            )
            if not retry_policy.called_off.wait(wait):
                continue
        raise DatabaseUnavailable(f"{about} failed for {spent:.0f} s: {reason}") from cause
