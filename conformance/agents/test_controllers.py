"""unpend predicts what the DaemonSet and taint eviction controllers do. It is always asked before they start."""

import re
from collections import Counter
from datetime import datetime

from conformance.agents import generator
from conformance.agents.sandbox import find_agent_and_node
from conformance.control_plane.processes import wait_for
from conformance.objects import make, name_of
from conformance.options import read_seed

NODES = 30
DAEMON_SETS = 40
PODS_ON_A_NODE = 10
DELAY = re.compile(r"evicts the pod after (\d+)s")
# Only the controller's log can tell an eviction in an hour from none.
PLANNED = re.compile(r'Adding TimedWorkerQueue item.* item="[^/]+/([^"@]+).*createTime="(.{19}).*firedTime="(.{19})')


def read_delays(node):
    """Returns for each taint in the way the seconds for which it is tolerated, or None if it is not."""
    matches = [DELAY.search(blocker["detail"]) for blocker in node["blockers"] if blocker["code"] == "taint"]
    return [int(match[1]) if match else None for match in matches]


def predict_pods(sandbox):
    """Returns the pairs of DaemonSet and node that unpend expects to have a pod.

    The controller heeds only selectors and untolerated taints, so replacement blockers leave a node in its set.
    """
    return {
        (name, node["name"])
        for name, agent in sandbox.ask_coverage().items()
        for node in agent["nodes"]
        if node["state"] != "excluded" and None not in read_delays(node)
    }


def run_controller(sandbox):
    """Lets the controller finish its work, and returns the pods by DaemonSet and node."""

    def list_daemon_sets():
        return sandbox.api.items("apps/v1", "DaemonSet", sandbox.namespace)

    def has_its_pods(daemon_set):
        status = daemon_set["status"]
        return "observedGeneration" in status and status["currentNumberScheduled"] == status["desiredNumberScheduled"]

    for daemon_set in list_daemon_sets():
        sandbox.api.patch(daemon_set, {"status": {"observedGeneration": None}}, "status")
    with sandbox.start_controllers(evicting=False):
        wait_for("every DaemonSet to have its pods", lambda: all(map(has_its_pods, list_daemon_sets())))
    return {find_agent_and_node(pod): pod for pod in sandbox.list_pods().values()}


def name_outcome(delay):
    if delay is None:
        return "never"
    return "later" if delay else "at once"


def bind(sandbox, pod, node):
    binding = {"metadata": {"name": name_of(pod)}, "target": {"name": node}}
    sandbox.api.request("POST", f"{sandbox.api.path_of(pod)}/binding", binding)


def test_daemon_sets_get_the_nodes_that_were_predicted(sandbox):
    dice = generator.make_dice(read_seed(), "daemon-sets")
    nodes = generator.draw_tainted_nodes(dice, NODES)
    sandbox.create(*nodes)
    for number in range(DAEMON_SETS):
        sandbox.create(
            generator.make_daemon_set(f"agent-{number}", sandbox.namespace, **generator.draw_placement(dice, nodes))
        )
    predicted = predict_pods(sandbox)
    pods = run_controller(sandbox)
    assert predicted == set(pods)

    # A pod that has its node stays under some taints with which it would not be made.
    for (_, node), pod in pods.items():
        if "nodeName" not in pod["spec"]:
            bind(sandbox, pod, node)
    for node, replacement in zip(nodes, generator.draw_tainted_nodes(dice, NODES), strict=True):
        labels = dict.fromkeys(node["metadata"]["labels"]) | replacement["metadata"]["labels"]
        sandbox.api.patch(node, {"spec": replacement["spec"]} | dice.maybe(0.3, {"metadata": {"labels": labels}}))
    predicted = predict_pods(sandbox)
    later = set(run_controller(sandbox))
    assert predicted == later
    kept = len(later & set(pods))
    deleted = len(set(pods) - later)
    added = len(later - set(pods))
    print(f"\n{NODES * DAEMON_SETS} pairs, {len(pods)} pods; then {kept} kept, {deleted} deleted, {added} added")
    assert min(kept, deleted, added) > 0


def test_taints_evict_when_it_was_predicted(sandbox):
    dice = generator.make_dice(read_seed(), "evictions")
    nodes = generator.draw_tainted_nodes(dice, NODES)
    sandbox.create(*nodes)
    for number in range(PODS_ON_A_NODE):
        [owner] = sandbox.create(generator.make_daemon_set(f"agent-{number}", sandbox.namespace))
        reference = {"apiVersion": "apps/v1", "kind": "DaemonSet", "name": name_of(owner), "controller": True}
        for node in nodes:
            spec = {"nodeName": name_of(node), "tolerations": generator.draw_timed_tolerations(dice, node)}
            pod = make("Pod", f"{name_of(owner)}-{name_of(node)}", sandbox.namespace)
            pod["metadata"]["ownerReferences"] = [reference | {"uid": owner["metadata"]["uid"]}]
            sandbox.create(pod | {"spec": owner["spec"]["template"]["spec"] | spec})
    predicted = {
        f"{name}-{node['name']}": min((seconds or 0 for seconds in read_delays(node)), default=None)
        for name, agent in sandbox.ask_coverage().items()
        for node in agent["nodes"]
    }
    soon = {name for name, seconds in predicted.items() if seconds is not None and seconds <= generator.BRIEF_SECONDS}

    # Or their controller would delete some of the pods itself.
    sandbox.api.request("DELETE", sandbox.api.path("apps/v1", "DaemonSet", sandbox.namespace))
    with sandbox.start_controllers() as controllers:
        wait_for("the pods that are due to be evicted", lambda: not soon & set(sandbox.list_pods()), 60)
        planned = {
            name: (datetime.fromisoformat(due) - datetime.fromisoformat(seen)).total_seconds()
            for name, seen, due in PLANNED.findall(controllers.log.read_text())
        }
    assert set(sandbox.list_pods()) == set(predicted) - soon
    assert predicted == dict.fromkeys(predicted) | planned
    outcomes = Counter(map(name_outcome, predicted.values()))
    print(f"\n{len(predicted)} pods: {dict(outcomes)}")
    assert (len(outcomes), len(predicted)) == (3, NODES * PODS_ON_A_NODE)
