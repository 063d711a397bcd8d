"""Runs the user's `helm`."""

import re

from unpend.errors import InputError
from unpend.sources.formats.content import make_printable

HELM_TIMEOUT_SECONDS = 120
_LONGEST_CAUSE = 300
_LOGIN_IN_URL = re.compile(r"(?<=://)[^/\s]*@")


class HelmError(InputError):
    """Helm refused. `said` is all its text, which may quote values and is not for showing."""

    def __init__(self, purpose: str, said: str) -> None:
        # Warnings come first, and the cause of a failed schema or template follows on the next lines.
        lines = said[max(said.find("Error: "), 0) :].removeprefix("Error: ").partition("\n\n")[0].splitlines()
        cause = strip_url_credentials(" ".join(line.strip() for line in lines[:3]))[:_LONGEST_CAUSE]
        super().__init__(make_printable(f"helm cannot {strip_url_credentials(purpose)}: {cause}"))
        self.stderr = said


def run_helm(purpose: str, *arguments: str, stdin: bytes = b"") -> bytes:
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
        raise InputError(
            make_printable(strip_url_credentials(f"helm did not {purpose} in {HELM_TIMEOUT_SECONDS} s"))
        ) from None
    except (OSError, ValueError) as error:
        raise InputError(f"helm cannot be started: {error}") from None
    if result.returncode != 0:
        raise HelmError(purpose, result.stderr.decode(errors="replace"))
    return result.stdout


def read_helm_version() -> tuple[int, int]:
    found = re.search(rb"v(\d+)\.(\d+)", run_helm("tell its version", "version", "--short"))
    if not found:
        raise InputError("the helm on PATH does not tell its version")
    return int(found[1]), int(found[2])


def strip_url_credentials(text: str) -> str:
    return _LOGIN_IN_URL.sub("", text)
