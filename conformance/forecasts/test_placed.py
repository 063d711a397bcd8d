"""Manifests are applied, and then nodes drained. As many pods must be placed as unpend said beforehand."""

import json
import os
from collections import Counter
from http import HTTPStatus

from conformance.control_plane import programs
from conformance.control_plane.api import ApiError
from conformance.control_plane.state import Key, State, identify
from conformance.control_plane.testbed import start_testbed
from conformance.forecasts.generator import SHARED, belongs_to, generate
from conformance.objects import make
from unpend.cli.main import run_cli

SEED = os.environ.get("CONFORMANCE_SEED") or "1"
CLUSTERS = int(os.environ.get("CONFORMANCE_FORECAST_CLUSTERS") or 20)
# More on one control plane would keep it from ever being still.
AT_ONCE = 25
# Longer than the scheduler takes to notice that a volume is bound.
STILL_SECONDS = 1.5
RESTARTS = 8


def apply(testbed, manifests, made):
    api = testbed.api
    for manifest in manifests:
        key = identify(manifest)
        try:
            if key in made:
                path = f"{api.path(manifest['apiVersion'], key.kind, key.namespace)}/{key.name}"
                operation = {"op": "replace", "path": "/spec", "value": manifest["spec"]}
                api.request("PATCH", path, [operation], "application/json-patch+json")
            else:
                api.create(manifest)
        except ApiError as error:
            if (key.kind, error.status) != ("Pod", HTTPStatus.FORBIDDEN):  # by a quota or a LimitRange
                raise
        made.add(key)


def final_state(testbed):
    """One that freshly started controllers leave as it is, so that no back-off hides a further step."""
    testbed.probe()
    before = testbed.settle(still_seconds=STILL_SECONDS)
    for _ in range(RESTARTS):
        testbed.restart()
        after = testbed.settle(still_seconds=STILL_SECONDS)
        if after.fingerprint == before.fingerprint:
            return State(testbed.dump())
        before = after
    raise TimeoutError(f"the cluster was still changing after {RESTARTS} restarts")


def drain(testbed, names):
    """As a forced `kubectl drain` does."""
    for name in names:
        testbed.api.patch(make("Node", name), {"spec": {"unschedulable": True}})
    testbed.probe()
    state = testbed.settle()
    for pod in state.all("Pod"):
        if pod["spec"].get("nodeName") in names and state.workload_of(pod).kind != "DaemonSet":
            testbed.api.delete(pod, grace_seconds=1)


def image_of(manifest):
    return manifest["spec"].get("template", manifest)["spec"]["containers"][0]["image"]


def key_of(entry):
    return Key(entry["kind"], entry["namespace"], entry["name"])


class Judge:
    def __init__(self, folder, capsys):
        self.folder, self.capsys = folder, capsys
        self.tally, self.disagreements = Counter(), []

    def saved(self, case, name, objects):
        path = self.folder / f"{case.name}-{name}.json"
        path.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))
        return path

    def dump(self, case, name, state):
        return self.saved(case, name, [one for one in state.objects.values() if belongs_to(case, one)])

    def ask(self, *arguments):
        code = run_cli([*map(str, arguments), "-o", "json"])
        out, err = self.capsys.readouterr()
        assert code in (0, 1), err
        return json.loads(out)["workloads"]

    def compare(self, command, entry, real):
        fewest, most = entry["fewest"], entry["most"]
        kind = "tight" if entry["outcome"] == "tight" else "range" if fewest < most else entry["outcome"]
        self.tally[command, kind] += 1
        agrees = {"tight": True, "range": fewest <= real <= most, "unknown": False}.get(kind, real == entry["placed"])
        if not agrees:
            self.disagreements.append(f"{command}: {real} placed, but unpend said {entry}")


def play(testbed, cases, judge):
    made = set()
    testbed.restart()
    apply(testbed, [*SHARED, *(one for case in cases for one in case.setup)], made)
    testbed.probe()
    testbed.settle()
    apply(testbed, [one for case in cases for one in case.running], made)
    state = final_state(testbed)

    said = []
    for case in cases:
        manifests = judge.saved(case, "input", case.policies + case.workloads)
        said += judge.ask("check", "-f", manifests, "--from", judge.dump(case, "first", state))
    apply(testbed, [one for case in cases for one in case.policies], made)
    testbed.probe()
    testbed.settle()
    written = {identify(one): one for case in cases for one in case.workloads}
    apply(testbed, written.values(), made)
    state = final_state(testbed)
    assert sorted(map(key_of, said)) == sorted(written)
    for entry in said:
        image = image_of(written[key_of(entry)])
        judge.compare("check", entry, sum(image_of(pod) == image for pod in state.running_pods(key_of(entry))))

    said = []
    for case in cases:
        flags = [f"--drain={name}" for name in case.drained]
        said += judge.ask("whatif", *flags, "--from", judge.dump(case, "applied", state))
    drain(testbed, {name for case in cases for name in case.drained})
    drained = final_state(testbed)
    for case in cases:
        judge.dump(case, "drained", drained)
    for entry in said:
        judge.compare("whatif", entry, len(drained.running_pods(key_of(entry))))
    # A workload that goes unnamed must lose nothing.
    named = set(map(key_of, said))
    judge.disagreements += [
        f"whatif: {key} lost pods, and unpend did not name it"
        for key in state.workloads
        if key not in named and len(drained.running_pods(key)) < len(state.running_pods(key))
    ]


def test_as_many_pods_are_placed_as_was_predicted(tmp_path, capsys):
    judge = Judge(tmp_path, capsys)
    cases = [generate(programs.NEWEST, SEED, number) for number in range(CLUSTERS)]
    for start in range(0, CLUSTERS, AT_ONCE):
        with start_testbed(programs.NEWEST) as testbed:
            play(testbed, cases[start : start + AT_ONCE], judge)
    print(*(f"{command} {kind}: {number}" for (command, kind), number in sorted(judge.tally.items())), sep="\n")
    assert not judge.disagreements, "\n".join([f"The dumps are in {tmp_path}", *judge.disagreements])
    assert all(judge.tally[command, outcome] for command in ("check", "whatif") for outcome in ("fits", "no"))
