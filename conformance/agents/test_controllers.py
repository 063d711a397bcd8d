"""unpend foretells what the DaemonSet and taint eviction controllers do. It is always asked before they start."""

import re
from collections import Counter
from datetime import datetime

from conformance.agents import generator
from conformance.agents.site import SEED, place_of
from conformance.control_plane.processes import wait_for
from conformance.objects import make, name_of

NODES, DAEMON_SETS, PODS_ON_A_NODE = 30, 40, 10
DELAY = re.compile(r"evicts the pod after (\d+)s")
# Only the controller's log can tell an eviction in an hour from none.
PLANNED = re.compile(r'Adding TimedWorkerQueue item.* item="[^/]+/([^"@]+).*createTime="(.{19}).*firedTime="(.{19})')


def delays(node):
    """For each taint in the way, the seconds for which it is tolerated; None if it is not."""
    found = (DELAY.search(one["detail"]) for one in node["blockers"] if one["code"] == "taint")
    return [one and int(one[1]) for one in found]


def foretold(site):
    """The controller heeds only selectors and untolerated taints, so other blockers leave a node in its set."""
    return {
        (name, node["name"])
        for name, agent in site.coverage().items()
        for node in agent["nodes"]
        if node["state"] != "excluded" and None not in delays(node)
    }


def made_by_the_controller(site):
    def settled():
        statuses = [one["status"] for one in site.api.items("apps/v1", "DaemonSet", site.namespace)]
        return all(
            "observedGeneration" in one and one["currentNumberScheduled"] == one["desiredNumberScheduled"]
            for one in statuses
        )

    for one in site.api.items("apps/v1", "DaemonSet", site.namespace):
        site.api.patch(one, {"status": {"observedGeneration": None}}, "status")
    with site.controllers(evicting=False):
        wait_for("every DaemonSet to have its pods", settled)
    return {place_of(pod): pod for pod in site.pods().values()}


def bind(site, pod, node):
    binding = {"metadata": {"name": name_of(pod)}, "target": {"name": node}}
    site.api.request("POST", f"{site.api.path('v1', 'Pod', site.namespace)}/{name_of(pod)}/binding", binding)


def test_daemon_sets_get_the_nodes_that_were_foretold(site):
    dice = generator.dice_for(SEED, "daemon-sets")
    nodes = generator.make_fleet(dice, NODES)
    site.create(*nodes)
    for number in range(DAEMON_SETS):
        site.create(generator.make_daemon_set(f"agent-{number}", site.namespace, **generator.placement(dice, nodes)))
    ours, pods = foretold(site), made_by_the_controller(site)
    assert ours == set(pods)

    # A pod that has its node stays under some taints with which it would not be made.
    for (_, node), pod in pods.items():
        if "nodeName" not in pod["spec"]:
            bind(site, pod, node)
    for node, other in zip(nodes, generator.make_fleet(dice, NODES), strict=True):
        labels = dict.fromkeys(node["metadata"]["labels"]) | other["metadata"]["labels"]
        site.api.patch(node, {"spec": other["spec"]} | dice.maybe(0.3, {"metadata": {"labels": labels}}))
    ours, later = foretold(site), set(made_by_the_controller(site))
    assert ours == later
    kept, deleted, added = len(later & set(pods)), len(set(pods) - later), len(later - set(pods))
    print(f"\n{NODES * DAEMON_SETS} pairs, {len(pods)} pods; then {kept} kept, {deleted} deleted, {added} added")
    assert min(kept, deleted, added) > 0


def test_taints_evict_when_it_was_foretold(site):
    dice = generator.dice_for(SEED, "evictions")
    nodes = generator.make_fleet(dice, NODES)
    site.create(*nodes)
    for number in range(PODS_ON_A_NODE):
        [owner] = site.create(generator.make_daemon_set(f"agent-{number}", site.namespace))
        reference = {"apiVersion": "apps/v1", "kind": "DaemonSet", "name": name_of(owner), "controller": True}
        for node in nodes:
            spec = {"nodeName": name_of(node), "tolerations": generator.timed_tolerations(dice, node)}
            pod = make("Pod", f"{name_of(owner)}-{name_of(node)}", site.namespace)
            pod["metadata"]["ownerReferences"] = [reference | {"uid": owner["metadata"]["uid"]}]
            site.create(pod | {"spec": owner["spec"]["template"]["spec"] | spec})
    ours = {
        f"{name}-{node['name']}": min((seconds or 0 for seconds in delays(node)), default=None)
        for name, agent in site.coverage().items()
        for node in agent["nodes"]
    }
    soon = {name for name, seconds in ours.items() if seconds is not None and seconds <= generator.BRIEF_SECONDS}

    # Or their controller would delete some of the pods itself.
    site.api.request("DELETE", site.api.path("apps/v1", "DaemonSet", site.namespace))
    with site.controllers() as running:
        wait_for("the pods that are due to be evicted", lambda: not soon & set(site.pods()), 60)
        planned = {
            name: (datetime.fromisoformat(due) - datetime.fromisoformat(seen)).total_seconds()
            for name, seen, due in PLANNED.findall(running.log.read_text())
        }
    assert set(site.pods()) == set(ours) - soon
    assert ours == dict.fromkeys(ours) | planned
    outcomes = Counter("never" if one is None else "later" if one else "at once" for one in ours.values())
    print(f"\n{len(ours)} pods: {dict(outcomes)}")
    assert (len(outcomes), len(ours)) == (3, NODES * PODS_ON_A_NODE)
