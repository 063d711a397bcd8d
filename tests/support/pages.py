"""Clusters and commands that the tests of HTML and Markdown share."""

import json

from tests.support.builders import api_object, event, node, pod, taint, unschedulable_status, workload
from tests.support.paths import DEMO_CLUSTERS

TRIVY = DEMO_CLUSTERS / "trivy-collector.json"
MESSAGE = "0/4 nodes are available: 1 Insufficient cpu, 3 node(s) didn't match Pod's node affinity/selector."
HOSTILE = (
    "\"'></title></code><script>window.ran=1</script><img src=x onerror=window.ran=1>{{7*7}}"
    "|[a](b)**c**`d`\x1b[31m\u202e\x00\n# e\n```\n&lt;"
)
TAG = "<img src=x onerror=window.ran=1>"
# The end of the hostile text, as it should read on a page.
ESCAPED_END = r"{{7*7}}|[a](b)**c**`d`\x1b[31m\u202e\x00"
COMMANDS = ("why", "fix", "coverage", "pools", "check", "whatif", "decode")


def make_hostile_arguments(command, dump, folder):
    """Returns the arguments of the command, on input that has hostile text wherever a name or a message may be."""
    if command == "decode":
        reason = f"extender said {TAG} [a](b)\u202e!"
        (folder / "paste.txt").write_text(f"0/2 nodes are available: 2 {reason}.")
        return [command, folder / "paste.txt"]
    name = f"p{HOSTILE}"
    tainted = node(f"n{HOSTILE}", {"old": "yes"}, taints=[taint(HOSTILE, HOSTILE)])
    tainted["metadata"]["annotations"] = {"cluster.x-k8s.io/owner-name": HOSTILE}
    path = dump(
        tainted,
        node("small", allocatable={"cpu": "100m"}),
        pod(name, {"cpu": "1"}, status=unschedulable_status(HOSTILE)),
        pod("resident", on=f"n{HOSTILE}"),
        pod("pulling", on="small", status={"phase": "Pending"}),
        event("FailedMount", HOSTILE, ("Pod", "pulling"), minute=9),
        *workload("DaemonSet", f"d{HOSTILE}", 0),
    )
    (folder / "app.json").write_text(json.dumps(workload("Deployment", name, requests={"cpu": "1"})[0]))
    flags = {"check": ["-f", folder / "app.json"], "whatif": ["--drain", "old=yes"]}
    return [command, "--from", path, *flags.get(command, ())]


def make_cluster_of_small_nodes(node_count, pod_count):
    """Every third node is tainted and the others are too small. No two pods ask for the same."""
    return [
        *(node(f"node-{number}", taints=[] if number % 3 else [taint("dedicated")]) for number in range(node_count)),
        *(pod(f"pod-{number}", {"cpu": f"{2100 + number}m"}) for number in range(pod_count)),
    ]


def make_cluster_without_network():
    """Four workloads of two replicas, and one node that is not ready."""
    status = {"conditions": [{"type": "Ready", "status": "False", "message": "cni plugin not initialized"}]}
    return [
        node("a", status=status, taints=[taint("node.kubernetes.io/not-ready")]),
        api_object("Namespace", "shop"),
        *(manifest for name in ("cart", "mail", "search", "web") for manifest in workload("Deployment", name, 2)),
    ]
