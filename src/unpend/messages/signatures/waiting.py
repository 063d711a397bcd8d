"""What autoscalers and schedulers report about a pod that waits for a node, other than the nodes' reasons.

These rows only recognize a message. What it means depends on the node pools and on the pod's other messages.
"""

from unpend.messages.signatures.signature import CAUSE, Signature

SIGNATURES = (
    Signature(
        topic="scale-up",
        source="cluster-autoscaler",
        code="other",
        pattern=rf"[Pp]od triggered scale-up: {CAUSE}",
        sample="pod triggered scale-up: [{workers 2->3 (max: 5)}]",
    ),
    Signature(
        topic="group-scaled",
        source="cluster-autoscaler",
        code="other",
        pattern=r"Scale-up: (?:setting )?group (?P<group>\S+) size ",
        sample="Scale-up: setting group workers size to 3",
    ),
    Signature(
        topic="scale-up-failed",
        source="cluster-autoscaler",
        code="backoff",
        pattern=r"(?:Scale-up failed for|Nodes added to) group (?P<group>\S+?):? ",
        sample="Scale-up failed for group workers: resource unavailable",
    ),
    Signature(
        topic="scale-up-failed",
        source="cluster-autoscaler",
        code="backoff",
        pattern=r"Node scale up in zones .{0,200} failed",
        sample="Node scale up in zones europe-west1-b associated with this pod failed: GCE quota exceeded.",
    ),
    Signature(
        topic="group-skipped",
        source="cluster-autoscaler",
        code="max-size",
        pattern=r"Skipping node group \S+ - max size reached|Max total nodes in cluster reached",
        sample="Skipping node group workers - max size reached",
    ),
    Signature(
        topic="group-skipped",
        source="cluster-autoscaler",
        code="backoff",
        pattern=r"Node group \S+ is not ready for scaleup - backoff",
        sample="Node group workers is not ready for scaleup - backoff",
    ),
    Signature(
        topic="group-skipped",
        source="cluster-autoscaler",
        code="other",
        pattern=r"Node group \S+ is not ready for scaleup",
        sample="Node group workers is not ready for scaleup - unhealthy",
    ),
    Signature(
        topic="gate",
        source="scheduler",
        code="gate",
        pattern=r"Scheduling is blocked due to non-empty scheduling gates",
        sample="Scheduling is blocked due to non-empty scheduling gates",
    ),
    Signature(
        topic="gang",
        source="scheduler",
        code="other",
        pattern=r"tasks in gang unschedulable|pod group is not ready",
        sample="2/4 tasks in gang unschedulable: pod group is not ready, 4 minAvailable",
    ),
    Signature(
        topic="nominated",
        source="karpenter",
        code="other",
        pattern=r"Pod should schedule on:? (?P<cause>(?:(?:nodeclaim|machine)/(?P<claim>[^,\s]+))?.*)",
        sample="Pod should schedule on: nodeclaim/default-x7k2p",
    ),
)
