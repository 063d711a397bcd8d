"""Manifests are applied, and then nodes drained. As many pods must be placed as unpend said beforehand.

The real scheduler breaks ties at random and the real controllers race, while unpend answers from a sample of orders. So
two things are checked apart. Its rules must be able to give every real count, if they are tried in many more orders and
with every workload of the cluster. And its sample must be good enough that this is seldom needed.
"""

import json
import os
from collections import Counter
from http import HTTPStatus
from unittest.mock import patch

from conformance.control_plane import programs
from conformance.control_plane.api import ApiError
from conformance.control_plane.state import Key, State, identify
from conformance.control_plane.testbed import start_testbed
from conformance.forecasts.generator import SHARED, belongs_to, generate
from conformance.objects import make
from unpend.cli.main import run_cli
from unpend.forecasts import forecast as forecast_module

SEED = os.environ.get("CONFORMANCE_SEED") or "1"
CLUSTERS = int(os.environ.get("CONFORMANCE_FORECAST_CLUSTERS") or 20)
# More on one control plane would keep it from ever being still.
CLUSTERS_AT_ONCE = 25
# Longer than the scheduler takes to notice that a volume is bound.
STILL_SECONDS = 1.5
RESTARTS = 8
# If the usual sample of orders misses a real count: how many more are tried, and how often that may happen.
FURTHER_SAMPLES = 40
MAX_SHARE_MISSED = 0.05


def apply(testbed, manifests, existing):
    """Updates the objects whose keys are in `existing`, and creates the others."""
    api = testbed.api
    for manifest in manifests:
        key = identify(manifest)
        try:
            if key in existing:
                path = f"{api.path(manifest['apiVersion'], key.kind, key.namespace)}/{key.name}"
                operation = {"op": "replace", "path": "/spec", "value": manifest["spec"]}
                api.request("PATCH", path, [operation], "application/json-patch+json")
            else:
                api.create(manifest)
        except ApiError as error:
            if (key.kind, error.status) != ("Pod", HTTPStatus.FORBIDDEN):  # by a quota or a LimitRange
                raise
        existing.add(key)


def wait_for_final_state(testbed):
    """Returns a state that freshly started controllers leave as it is, so that no back-off hides a further step."""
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


def key_of(forecast):
    return Key(forecast["kind"], forecast["namespace"], forecast["name"])


class Comparison:
    """Asks unpend, and keeps the tally of its answers and the list of those that the real cluster contradicts."""

    def __init__(self, folder, capsys):
        self.folder = folder
        self.capsys = capsys
        self.tally = Counter()
        self.disagreements = []

    def save(self, case, name, objects):
        path = self.folder / f"{case.name}-{name}.json"
        path.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))
        return path

    def save_dump(self, case, name, state):
        return self.save(case, name, [manifest for manifest in state.objects.values() if belongs_to(case, manifest)])

    def ask(self, *arguments):
        code = run_cli([*map(str, arguments), "-o", "json"])
        out, err = self.capsys.readouterr()
        assert code in (0, 1), err
        return json.loads(out)["workloads"]

    def compare(self, forecast, real_count, full_question):
        """The real count must be the forecast's, or within its range. `tight` promises no count."""
        command, outcome, fewest, most = full_question[0], forecast["outcome"], forecast["fewest"], forecast["most"]
        if outcome == "tight" or (outcome != "unknown" and fewest <= real_count <= most):
            self.tally[command, "range" if fewest < most and outcome != "tight" else outcome] += 1
        elif outcome != "unknown" and self.is_reached_in_other_orders(key_of(forecast), real_count, full_question):
            self.tally[command, "missed"] += 1
        else:
            self.disagreements.append(f"{command}: {real_count} placed, but unpend said {forecast}")

    def is_reached_in_other_orders(self, key, real_count, question):
        size = len(forecast_module.FURTHER_ORDERS)
        for number in range(1, FURTHER_SAMPLES + 1):
            orders = [forecast_module.build_shuffled_order(number * size + seed) for seed in range(size)]
            with patch.object(forecast_module, "FURTHER_ORDERS", orders):
                forecasts = [forecast for forecast in self.ask(*question) if key_of(forecast) == key]
            if any(forecast["fewest"] <= real_count <= forecast["most"] for forecast in forecasts):
                return True
        return False


def set_up(testbed, cases, existing):
    testbed.restart()
    apply(testbed, [*SHARED, *(manifest for case in cases for manifest in case.setup)], existing)
    testbed.probe()
    testbed.settle()
    apply(testbed, [manifest for case in cases for manifest in case.running], existing)
    return wait_for_final_state(testbed)


def compare_check(testbed, cases, comparison, existing, before):
    """Returns the state once the manifests are applied."""
    forecasts = []
    for case in cases:
        dump = comparison.save_dump(case, "first", before)
        manifests = comparison.save(case, "input", case.policies + case.workloads)
        # `check` lets only the workloads of its input compete. In the cluster, those that were there before do too.
        everything = comparison.save(case, "everything", case.policies + case.running + case.workloads)
        full_question = ("check", "-f", everything, "--from", dump)
        forecasts += [
            (forecast, full_question) for forecast in comparison.ask("check", "-f", manifests, "--from", dump)
        ]
    apply(testbed, [policy for case in cases for policy in case.policies], existing)
    testbed.probe()
    testbed.settle()
    written = {identify(workload): workload for case in cases for workload in case.workloads}
    apply(testbed, written.values(), existing)
    after = wait_for_final_state(testbed)

    assert sorted(key_of(forecast) for forecast, _ in forecasts) == sorted(written)
    for forecast, full_question in forecasts:
        image = image_of(written[key_of(forecast)])
        updated_pods = [pod for pod in after.running_pods(key_of(forecast)) if image_of(pod) == image]
        comparison.compare(forecast, len(updated_pods), full_question)
    return after


def compare_whatif(testbed, cases, comparison, before):
    forecasts = []
    for case in cases:
        flags = [f"--drain={name}" for name in case.drained]
        question = ("whatif", *flags, "--from", comparison.save_dump(case, "applied", before))
        forecasts += [(forecast, question) for forecast in comparison.ask(*question)]
    drain(testbed, {name for case in cases for name in case.drained})
    after = wait_for_final_state(testbed)
    for case in cases:
        comparison.save_dump(case, "drained", after)

    for forecast, question in forecasts:
        # `wanted` is what ran before the drain. A rollout that the drain sets moving may end with more than that.
        comparison.compare(forecast, min(len(after.running_pods(key_of(forecast))), forecast["wanted"]), question)
    named = {key_of(forecast) for forecast, _ in forecasts}
    for key in before.workloads:
        if key not in named and len(after.running_pods(key)) < len(before.running_pods(key)):
            comparison.disagreements.append(f"whatif: {key} lost pods, and unpend did not name it")


def test_as_many_pods_are_placed_as_was_predicted(tmp_path, capsys):
    comparison = Comparison(tmp_path, capsys)
    all_cases = [generate(programs.NEWEST, SEED, number) for number in range(CLUSTERS)]
    for start in range(0, CLUSTERS, CLUSTERS_AT_ONCE):
        cases = all_cases[start : start + CLUSTERS_AT_ONCE]
        existing = set()
        with start_testbed(programs.NEWEST) as testbed:
            running = set_up(testbed, cases, existing)
            applied = compare_check(testbed, cases, comparison, existing, running)
            compare_whatif(testbed, cases, comparison, applied)
    for (command, outcome), count in sorted(comparison.tally.items()):
        print(f"{command} {outcome}: {count}")
    assert not comparison.disagreements, "\n".join([f"The dumps are in {tmp_path}", *comparison.disagreements])
    missed = comparison.tally["check", "missed"] + comparison.tally["whatif", "missed"]
    assert missed <= MAX_SHARE_MISSED * comparison.tally.total()
    assert all(comparison.tally[command, outcome] for command in ("check", "whatif") for outcome in ("fits", "no"))
