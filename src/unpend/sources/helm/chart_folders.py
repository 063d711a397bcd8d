"""Brings a chart onto this machine, into a folder that is removed once nothing needs it."""

import shutil
import tempfile
import weakref
from pathlib import Path

from unpend.sources.helm.program import is_local_chart, run_helm


class TemporaryChartFolder:
    """A private folder that lasts as long as this object, and at most until the process exits.

    A renderer holds it, and the question's cache holds the renderer, so it goes when the question's result is
    collected. `weakref.finalize` also runs at exit, and needs no garbage collector for that, as `__del__` would.
    """

    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="unpend-chart-"))
        weakref.finalize(self, shutil.rmtree, self.path, ignore_errors=True)


def fetch_chart(chart: str, version: str | None) -> Path | TemporaryChartFolder:
    """Gives the path of a local chart, or pulls a remote one, so that it is downloaded once for all renderings."""
    if is_local_chart(chart):
        return Path(chart)
    folder = TemporaryChartFolder()
    version_flags = [f"--version={version}"] if version else []
    run_helm(f"pull {chart}", "pull", f"--destination={folder.path}", *version_flags, "--", chart)
    return folder
