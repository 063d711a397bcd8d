"""Reads the CONFORMANCE_* environment variables, and runs a comparison as a program."""

import os
import signal
import sys
from collections.abc import Callable, Sequence

from conformance.control_plane.programs import RELEASES, InstallError

DEFAULT_SEED = "1"


def read_seed() -> str:
    return os.environ.get("CONFORMANCE_SEED") or DEFAULT_SEED


def read_number(variable: str, default: int, *, minimum: int = 1) -> int:
    text = os.environ.get(variable) or str(default)
    if not text.isdecimal() or int(text) < minimum:
        raise ValueError(f"{variable} must be a whole number from {minimum} up, not {text!r}")
    return int(text)


def read_releases(default: Sequence[str]) -> list[str]:
    """Returns the chosen releases in full, so `1.34` becomes `1.34.3`."""
    by_name = {name: release for release in RELEASES for name in (release, release.rpartition(".")[0])}
    names = os.environ.get("CONFORMANCE_RELEASES", "").replace(",", " ").split() or default
    if unknown := [name for name in names if name not in by_name]:
        raise ValueError(f"CONFORMANCE_RELEASES names {', '.join(unknown)}; choose from {', '.join(RELEASES)}")
    return [by_name[name] for name in names]


def run_program(main: Callable[[], int]) -> None:
    """Exits with the result of `main`. A signal unwinds the stack first, so that every control plane is stopped."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        sys.exit(main())
    except InstallError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(130)
