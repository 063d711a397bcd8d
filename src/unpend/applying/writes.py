"""Sends one write, and sends it again only when it is known not to have happened."""

from collections.abc import Callable
from http import HTTPStatus
from itertools import count
from time import sleep

from unpend.applying import console
from unpend.applying.journal import JournalEntry
from unpend.errors import ClusterError
from unpend.sources.api.client import CONNECTION_LOST_RETRIES, THROTTLED_RETRIES, ApiStatusError
from unpend.sources.api.transport import ConnectionLostError


def send_write(entry: JournalEntry, send: Callable[[], object], has_arrived: Callable[[], bool]) -> None:
    """Calls `send` until the write is done, or has failed for good. The entry's state follows it.

    A 429 says that nothing was written. After a server error or a lost connection, `has_arrived` reads the object to
    find out. The first request may still be under way then, so each write must carry a precondition, or a name, by
    which the server refuses the second.
    """
    is_in_doubt = False
    for failure_count in count():
        try:
            with entry.track_attempt():
                send()
        except ClusterError as error:
            is_in_doubt = is_in_doubt or entry.state == "unknown"
            if is_in_doubt:
                entry.state = "unknown"
            seconds = _choose_pause(error, failure_count)
            if seconds is not None:
                console.print_lines(f"Waiting {seconds:g}s to {entry.description}: {_describe_failure(error)}.")
                sleep(seconds)
            if is_in_doubt and has_arrived():
                entry.mark_done()
                return
            if seconds is None:
                raise
        else:
            return


def _choose_pause(error: ClusterError, failure_count: int) -> float | None:
    """Returns the seconds until the next try, or None if there is to be none."""
    if isinstance(error, ApiStatusError) and error.retry_after is not None:
        return error.retry_after if failure_count < THROTTLED_RETRIES else None
    is_server_error = isinstance(error, ApiStatusError) and error.status >= HTTPStatus.INTERNAL_SERVER_ERROR
    if (is_server_error or isinstance(error, ConnectionLostError)) and failure_count < CONNECTION_LOST_RETRIES:
        return (failure_count + 1) / 2
    return None


def _describe_failure(error: ClusterError) -> str:
    """Leaves out the server's words, which may quote the object."""
    return f"the server answered {error.status}" if isinstance(error, ApiStatusError) else "the connection was lost"
