"""Runs the user's `helm`."""

import re
import shlex
from pathlib import Path

from unpend.errors import InputError
from unpend.sources.formats.content import make_printable

HELM_TIMEOUT_SECONDS = 120
_MAX_CAUSE_LENGTH = 300
_MAX_CAUSE_LINES = 3
_LOGIN_IN_URL = re.compile(r"(?<=://)[^/\s]*@")


class HelmError(InputError):
    """Helm failed. `stderr` is all that it printed, which may quote values and must not be shown."""

    def __init__(self, purpose: str, stderr: str) -> None:
        # Warnings come first, and the cause of a failed schema or template follows on the next lines.
        error = stderr[max(stderr.find("Error: "), 0) :].removeprefix("Error: ")
        lines = error.partition("\n\n")[0].splitlines()[:_MAX_CAUSE_LINES]
        cause = strip_url_credentials(" ".join(line.strip() for line in lines))[:_MAX_CAUSE_LENGTH]
        super().__init__(make_printable(f"helm cannot {strip_url_credentials(purpose)}: {cause}"))
        self.stderr = stderr


class UnrenderableChartError(InputError):
    """The flags are in order, but the chart does not give the release's objects. A fix can do without them."""


def run_helm(purpose: str, *arguments: str, stdin: bytes = b"") -> bytes:
    """Returns what helm prints. `purpose` completes "helm cannot ..." in an error."""
    import subprocess

    try:
        result = subprocess.run(  # noqa: S603
            ["helm", *arguments],  # noqa: S607
            input=stdin,
            capture_output=True,
            timeout=HELM_TIMEOUT_SECONDS,
            check=False,
        )
    except FileNotFoundError:
        raise InputError("helm is not on PATH, and it is needed to find a chart's values") from None
    except subprocess.TimeoutExpired:
        message = strip_url_credentials(f"helm did not {purpose} in {HELM_TIMEOUT_SECONDS} s")
        raise InputError(make_printable(message)) from None
    except (OSError, ValueError) as error:
        raise InputError(f"helm cannot be started: {error}") from None
    if result.returncode != 0:
        raise HelmError(purpose, result.stderr.decode(errors="replace"))
    return result.stdout


def read_helm_version() -> tuple[int, int]:
    """The major and minor version of the helm on PATH."""
    match = re.search(rb"v(\d+)\.(\d+)", run_helm("tell its version", "version", "--short"))
    if not match:
        raise InputError("the helm on PATH does not tell its version")
    return int(match[1]), int(match[2])


def strip_url_credentials(text: str) -> str:
    """Removes the login from each URL.

    Unlike `hide_credentials`, it leaves a URL that still works in a command. It takes a login of any length: a
    registry's token can have thousands of characters.
    """
    return _LOGIN_IN_URL.sub("", text)


def quote_chart_reference(chart: str | None) -> str:
    """The chart as a word of a shell command, without a login. If it is not known, the command asks for $CHART."""
    return shlex.quote(strip_url_credentials(chart)) if chart else '"${CHART:?set it to the chart}"'


def is_local_chart(chart: str) -> bool:
    """Tells a path from a chart in a repository, by the same rule as helm."""
    return chart.startswith((".", "/")) or Path(chart).exists()
