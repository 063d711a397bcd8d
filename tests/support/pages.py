"""Clusters and commands that the tests of HTML and Markdown share."""

import json

from tests.support.builders import event, node, pod, taint, thing, told, workload
from tests.support.paths import DEMO_CLUSTERS

DEMOS = DEMO_CLUSTERS
TRIVY = DEMOS / "trivy-collector.json"
MESSAGE = "0/4 nodes are available: 1 Insufficient cpu, 3 node(s) didn't match Pod's node affinity/selector."
HOSTILE = (
    "\"'></title></code><script>window.ran=1</script><img src=x onerror=window.ran=1>{{7*7}}"
    "|[a](b)**c**`d`\x1b[31m\u202e\x00\n# e\n```\n&lt;"
)
TAG = "<img src=x onerror=window.ran=1>"
# Its end, as it should read on a page.
SHOWN = r"{{7*7}}|[a](b)**c**`d`\x1b[31m\u202e\x00"
COMMANDS = ("why", "fix", "coverage", "pools", "check", "whatif", "decode")


def hostile_arguments(command, dump, folder):
    """The command, on input that has hostile text wherever a name or a message may be."""
    if command == "decode":
        reason = f"extender said {TAG} [a](b)\u202e!"
        (folder / "paste.txt").write_text(f"0/2 nodes are available: 2 {reason}.")
        return [command, folder / "paste.txt"]
    name = f"p{HOSTILE}"
    tainted = node(f"n{HOSTILE}", {"old": "yes"}, taints=[taint(HOSTILE, HOSTILE)])
    tainted["metadata"]["annotations"] = {"cluster.x-k8s.io/owner-name": HOSTILE}
    path = dump(
        tainted,
        node("small", room={"cpu": "100m"}),
        pod(name, {"cpu": "1"}, status=told(HOSTILE)),
        pod("resident", on=f"n{HOSTILE}"),
        pod("pulling", on="small", status={"phase": "Pending"}),
        event("FailedMount", HOSTILE, ("Pod", "pulling"), minute=9),
        *workload("DaemonSet", f"d{HOSTILE}", 0),
    )
    (folder / "app.json").write_text(json.dumps(workload("Deployment", name, requests={"cpu": "1"})[0]))
    flags = {"check": ["-f", folder / "app.json"], "whatif": ["--drain", "old=yes"]}
    return [command, "--from", path, *flags.get(command, ())]


def crowded(nodes, pods):
    """Every third node is tainted and the others are too small. No two pods ask for the same."""
    return [
        *(node(f"node-{i}", taints=[] if i % 3 else [taint("dedicated")]) for i in range(nodes)),
        *(pod(f"pod-{i}", {"cpu": f"{2100 + i}m"}) for i in range(pods)),
    ]


def network_down():
    """Four workloads of two replicas, and one node that is not ready."""
    status = {"conditions": [{"type": "Ready", "status": "False", "message": "cni plugin not initialized"}]}
    return [
        node("a", status=status, taints=[taint("node.kubernetes.io/not-ready")]),
        thing("Namespace", "shop"),
        *(one for name in ("cart", "mail", "search", "web") for one in workload("Deployment", name, 2)),
    ]
