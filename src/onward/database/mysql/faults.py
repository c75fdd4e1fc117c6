"""What the server's error numbers mean for the retry layer."""

import pymysql

from onward.database.dialect import Fault

#: The server has become a replica, or has ended an idle session: it says that it stored nothing.
_NOT_COMMITTED = (1290, 1792, 1836, 4031)
_FAULTS = {
    # Deadlocks, a row or a table that has changed, and a statement that was killed or timed out.
    **dict.fromkeys((1213, 3058, 1020, 1412, 1317, 1969, 3024), Fault.BUSY),
    **dict.fromkeys((1205, 3572), Fault.HELD),
    **dict.fromkeys((3, 14, 1021, 1026, 1030, 1114, 3675), Fault.FULL),
    # Shutdowns, killed sessions, a failed commit, broken links, and the driver's own errors.
    **dict.fromkeys((1053, 1180, 1927, 3169, *range(1152, 1162), *range(2000, 3000)), Fault.LOST),
    **dict.fromkeys(_NOT_COMMITTED, Fault.LOST),
}
INTERRUPTED = 1317


class TakenId(pymysql.IntegrityError):
    """Of Onward's own statements. The message does not tell its tables from a hook's."""


def number_of(error: BaseException) -> int:
    return error.args[0] if error.args and isinstance(error.args[0], int) else 0


def classify(error: BaseException) -> Fault | None:
    if not isinstance(error, pymysql.Error):
        return None
    if isinstance(error, TakenId) and number_of(error) == 1062:
        return Fault.ID_TAKEN
    return _FAULTS.get(number_of(error), Fault.REFUSED)


def leaves_doubt(error: BaseException) -> bool:
    """Of an error in reply to COMMIT."""
    number = number_of(error)
    # A KILL QUERY may land after the commit, as while the server waits for a replica.
    return number == INTERRUPTED or (
        classify(error) in (Fault.LOST, None) and number not in _NOT_COMMITTED
    )
