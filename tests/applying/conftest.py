"""Gives the tests of `--apply` a cluster to change, a folder for backups, and waits that take no time."""

import pytest

from tests.applying.fake_cluster import FakeCluster
from tests.support.fake_api import FakeApi
from unpend.applying import polling, writes


class FakeClock:
    """Moves on only when it is asked to sleep."""

    def __init__(self):
        self._seconds = 0.0

    def monotonic(self):
        return self._seconds

    def sleep(self, seconds):
        self._seconds += seconds


@pytest.fixture(autouse=True)
def _keep_backups_in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))


@pytest.fixture
def cluster(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("UNPEND_APPLY_TIMEOUT", "3")
    clock = FakeClock()
    monkeypatch.setattr(polling, "monotonic", clock.monotonic)
    monkeypatch.setattr(polling, "sleep", clock.sleep)
    monkeypatch.setattr(writes, "sleep", clock.sleep)
    monkeypatch.setattr("unpend.sources.api.client.sleep", clock.sleep)
    with FakeApi() as server:
        yield FakeCluster(server, tmp_path / "config", capsys)
