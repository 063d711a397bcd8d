"""The real eviction API judges which pods a drain cannot evict.

The real disruption controller writes each budget's status, and is then stopped, so that the status stays as unpend
reads it. Each pod's eviction is asked for as a dry run. Then the pods are evicted for real, one after another and with
no replacement, which is what a drain comes to when there is no other node.
"""

import json
import os
from collections import Counter
from http import HTTPStatus

from conformance.control_plane.api import ApiError
from conformance.control_plane.plane import UNTHROTTLED, ControlPlane
from conformance.control_plane.processes import wait_for
from conformance.forecasts.budget_generator import generate
from conformance.objects import make, make_list, name_of
from unpend.cli.main import run_cli

SEED = os.environ.get("CONFORMANCE_SEED") or "1"
CASES = int(os.environ.get("CONFORMANCE_BUDGET_CASES") or 50)
KINDS = (("v1", "Pod"), ("apps/v1", "ReplicaSet"), ("policy/v1", "PodDisruptionBudget"))
REFUSALS = (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.INTERNAL_SERVER_ERROR)


def create(api, case):
    api.create(make("Namespace", case.name))
    uids = {name_of(manifest): api.create(manifest)["metadata"]["uid"] for manifest in case.replica_sets}
    for manifest, owner, is_terminating in case.pods:
        if owner:
            reference = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": owner, "uid": uids[owner]}
            manifest["metadata"]["ownerReferences"] = [reference | {"controller": True}]
        api.create(manifest)
        if is_terminating:
            api.delete(manifest, grace_seconds=3600)
    for budget in case.budgets:
        api.create(budget)


def are_all_counted(api):
    """A budget that the controller cannot count gets a condition too."""
    return all(budget["status"].get("conditions") for budget in api.items("policy/v1", "PodDisruptionBudget"))


def evict(api, pod, *, dry_run):
    """Returns the HTTP status."""
    metadata = {key: pod["metadata"][key] for key in ("name", "namespace")}
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": metadata}
    try:
        api.request("POST", f"{api.path_of(pod)}/eviction{'?dryRun=All' if dry_run else ''}", eviction)
    except ApiError as error:
        if error.status not in REFUSALS:
            raise
        return error.status
    return HTTPStatus.CREATED


def make_node(name):
    return make("Node", name, status={"allocatable": {"cpu": "64", "memory": "64Gi", "pods": "110"}})


def find_held_pods(objects, node_name, path, capsys):
    """The pods at which unpend says that a budget stops the drain."""
    path.write_text(json.dumps(make_list([make_node(node_name), *objects])))
    run_cli(["whatif", "--drain", node_name, "--from", str(path), "-o", "json"])
    obstacles = json.loads(capsys.readouterr().out)["obstacles"]
    return {obstacle["pod"].partition("/")[2] for obstacle in obstacles if obstacle["code"] == "disruption-budget"}


def compare(api, case, folder, capsys, tally):
    """Yields the disagreements."""
    objects = [manifest for version, kind in KINDS for manifest in api.items(version, kind, case.name)]
    pods = [pod.manifest for pod in case.pods]
    # A bare pod is never replaced, so even with room to spare its budget may run out later.
    is_first_refusal_all = all(pod.owner for pod in case.pods)
    held = find_held_pods([make_node("spare"), *objects], case.name, folder / f"{case.name}.json", capsys)
    for pod in pods:
        status = evict(api, pod, dry_run=True)
        is_refused, is_held = status in REFUSALS, name_of(pod) in held
        if is_refused or is_first_refusal_all:
            tally[f"evictions answered with {status:d}"] += 1
            if is_refused != is_held:
                yield f"{case.name}/{name_of(pod)}: the server says {status:d}, and unpend that held is {is_held}"

    # The order matters only where an unready pod draws on the budget, which the stopped controller cannot give back.
    is_unready_counted = any(
        not manifest["status"]["desiredHealthy"] for manifest in objects if manifest["kind"] == "PodDisruptionBudget"
    ) and any(pod["status"]["conditions"][0]["status"] == "False" for pod in pods)
    if is_unready_counted:
        return
    held = find_held_pods(objects, case.name, folder / f"{case.name}-alone.json", capsys)
    statuses = [evict(api, pod, dry_run=False) for pod in pods]
    does_hang = any(status in REFUSALS for status in statuses)
    tally["drains that hang" if does_hang else "drains that finish"] += 1
    if does_hang != bool(held):
        yield f"{case.name}, with no other node: the server says {statuses}, and unpend holds {sorted(held)}"


def test_a_budget_holds_the_pods_whose_eviction_the_server_refuses(tmp_path, capsys):
    cases = [generate(SEED, number) for number in range(CASES)]
    tally = Counter()
    with ControlPlane() as plane:
        api = plane.api
        for case in cases:
            create(api, case)
        with plane.start_controller_manager(["disruption"], *UNTHROTTLED):
            wait_for("every budget to be counted", lambda: are_all_counted(api))
        for budget in (budget for case in cases for budget in case.outdated):
            policy = None if budget["spec"].get("unhealthyPodEvictionPolicy") else "IfHealthyBudget"
            api.patch(budget, {"spec": {"unhealthyPodEvictionPolicy": policy}})
        disagreements = [line for case in cases for line in compare(api, case, tmp_path, capsys, tally)]
    for outcome, count in sorted(tally.items()):
        print(f"{outcome}: {count}")
    assert not disagreements, "\n".join([f"The dumps are in {tmp_path}", *disagreements])
    assert len(tally) == len(REFUSALS) + 3
