"""Plays a scenario on the testbed, up to a stuck state that can be returned to."""

from dataclasses import dataclass

from conformance.builders.workloads import make_job_of
from conformance.control_plane.api import Api
from conformance.control_plane.snapshots import Snapshot
from conformance.control_plane.state import State, identify
from conformance.control_plane.testbed import Testbed
from conformance.fixes.generator.scenario import Scenario

_ATTEMPTS = 8
# Longer than the scheduler takes to notice that a volume is bound.
_BINDING_SECONDS = 1.3


class DriftError(Exception):
    """The cluster moved on by itself, so what was saved was not its final state."""


@dataclass(frozen=True)
class Predicament:
    snapshot: Snapshot
    state: State


def play(testbed: Testbed, scenario: Scenario) -> None:
    testbed.restore({})
    made = set()
    for act in scenario.acts:
        for manifest in act:
            if identify(manifest) in made:
                _replace_spec(testbed.api, manifest)
            else:
                _create(testbed.api, manifest)
            made.add(identify(manifest))
        testbed.probe()
        has_claims = testbed.settle().all("PersistentVolumeClaim")
        if has_claims:
            testbed.settle(still_seconds=_BINDING_SECONDS)


def capture(testbed: Testbed) -> Predicament:
    """Saves the cluster once freshly started controllers leave it as it is. The testbed is then in that state."""
    for _ in range(_ATTEMPTS):
        testbed.settle()
        testbed.stop()
        predicament = Predicament(testbed.save(), State(testbed.dump()))
        try:
            return_to(testbed, predicament)
        except DriftError:
            continue
        return predicament
    raise DriftError(f"the cluster was still changing after {_ATTEMPTS} restarts")


def return_to(testbed: Testbed, predicament: Predicament, *, still_seconds: float = 0) -> None:
    testbed.restore(predicament.snapshot)
    if testbed.settle(still_seconds=still_seconds).fingerprint != predicament.state.fingerprint:
        raise DriftError("the restored cluster did not stay as it was")


def _create(api: Api, manifest: dict) -> None:
    created = api.create(manifest)
    if manifest["kind"] == "CronJob":
        api.create(make_job_of(created, number=1))


def _replace_spec(api: Api, manifest: dict) -> None:
    path = (
        f"{api.path(manifest['apiVersion'], manifest['kind'], identify(manifest).namespace)}/{identify(manifest).name}"
    )
    operation = {"op": "replace", "path": "/spec", "value": manifest["spec"]}
    api.request("PATCH", path, [operation], "application/json-patch+json")
