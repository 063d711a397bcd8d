"""Decides how long to wait for the cluster, and how often to ask it meanwhile."""

import os
from collections.abc import Iterator
from time import monotonic, sleep

from unpend.errors import InputError

_TIMEOUT_VARIABLE = "UNPEND_APPLY_TIMEOUT"
_DEFAULT_TIMEOUT_SECONDS = 120
_FIRST_PAUSE_SECONDS = 0.1
_LONGEST_PAUSE_SECONDS = 2.0
_PAUSE_GROWTH = 1.3


def read_apply_timeout() -> float:
    """Returns the seconds that each wait may take."""
    text = os.environ.get(_TIMEOUT_VARIABLE) or str(_DEFAULT_TIMEOUT_SECONDS)
    if not text.replace(".", "", 1).isdecimal():
        raise InputError(f"{_TIMEOUT_VARIABLE} must be a number of seconds, not {text!r}")
    return float(text)


def poll_with_backoff(seconds: float) -> Iterator[bool]:
    """Yields once for each try: at once, and then after ever longer pauses. The value is True for the last try."""
    deadline = monotonic() + seconds
    pause = _FIRST_PAUSE_SECONDS
    while (remaining := deadline - monotonic()) > 0:
        yield False
        sleep(min(pause, remaining))
        pause = min(pause * _PAUSE_GROWTH, _LONGEST_PAUSE_SECONDS)
    yield True
