"""How long to wait for the cluster."""

import os
from collections.abc import Iterator
from time import monotonic, sleep

from unpend.errors import InputError

_VARIABLE = "UNPEND_APPLY_TIMEOUT"
_USUAL_SECONDS = 120
_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 2.0


def read_apply_timeout() -> float:
    written = os.environ.get(_VARIABLE) or str(_USUAL_SECONDS)
    if not written.replace(".", "", 1).isdecimal():
        raise InputError(f"{_VARIABLE} must be a number of seconds, not {written!r}")
    return float(written)


def poll_with_backoff(seconds: float) -> Iterator[bool]:
    """One at once, then ever more slowly. True marks the last."""
    deadline, pause = monotonic() + seconds, _FIRST_PAUSE
    while (left := deadline - monotonic()) > 0:
        yield False
        sleep(min(pause, left))
        pause = min(pause * 1.3, _LONGEST_PAUSE)
    yield True
