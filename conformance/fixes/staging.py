"""Builds a scenario on the testbed, up to a stuck state that can be restored."""

from dataclasses import dataclass

from conformance.builders.workloads import make_job_of
from conformance.control_plane.api import Api
from conformance.control_plane.etcd import Snapshot
from conformance.control_plane.state import Key, State, identify
from conformance.control_plane.testbed import Testbed
from conformance.fixes.generator.scenario import CronJobRun, Scenario

_ATTEMPTS = 8
# Longer than the scheduler takes to notice that a volume is bound.
_BINDING_SECONDS = 1.3


class DriftError(Exception):
    """The cluster moved on by itself, so what was saved was not its final state."""


@dataclass(frozen=True)
class StuckCluster:
    """A cluster at rest, both as etcd's bytes and as objects."""

    snapshot: Snapshot
    state: State


def build_cluster(testbed: Testbed, scenario: Scenario) -> None:
    testbed.restore({})
    created = {}
    for step in scenario.steps:
        for entry in step:
            _apply_entry(testbed.api, entry, created)
        testbed.probe()
        if testbed.settle().all("PersistentVolumeClaim"):
            testbed.settle(still_seconds=_BINDING_SECONDS)


def capture_cluster(testbed: Testbed) -> StuckCluster:
    """Saves the cluster once freshly started controllers leave it as it is. The testbed is then in that state."""
    for _ in range(_ATTEMPTS):
        testbed.settle()
        testbed.stop()
        stuck_cluster = StuckCluster(testbed.save(), State(testbed.dump()))
        try:
            restore_cluster(testbed, stuck_cluster)
        except DriftError:
            continue
        return stuck_cluster
    raise DriftError(f"the cluster was still changing after {_ATTEMPTS} restarts")


def restore_cluster(testbed: Testbed, stuck_cluster: StuckCluster, *, still_seconds: float = 0) -> None:
    testbed.restore(stuck_cluster.snapshot)
    if testbed.settle(still_seconds=still_seconds).fingerprint != stuck_cluster.state.fingerprint:
        raise DriftError("the restored cluster did not stay as it was")


def _apply_entry(api: Api, entry: dict | CronJobRun, created: dict[Key, dict]) -> None:
    if isinstance(entry, CronJobRun):
        api.create(make_job_of(api.get(created[entry.cron_job]), entry.number))
    elif identify(entry) not in created:
        created[identify(entry)] = api.create(entry)
    elif entry["kind"] == "Namespace":
        api.patch(entry, {"metadata": entry["metadata"]})
    else:
        api.replace_spec(entry)
