"""What can be said when the rules cannot be checked: the recorded message, read against the pod's own spec."""

from collections.abc import Iterable

from unpend.catalog.filter_codes import FILTER_CODES
from unpend.cluster.cluster import Cluster
from unpend.diagnosis.blocker_phrases import describe_affinity_term
from unpend.diagnosis.unscheduled.failed_scheduling import FailedSchedulingMessage
from unpend.messages.parsed import MessageReason, ParsedMessage
from unpend.model.objects.pods import Pod
from unpend.model.objects.policies import ResourceQuota
from unpend.model.objects.storage import PersistentVolumeClaim
from unpend.model.requests import compute_requests
from unpend.scheduling.volume_claims import list_pod_claims
from unpend.simulation.pinning import describe_node_selection, pinned_node_of
from unpend.text.english import format_count, format_list, format_named_amount, format_quote
from unpend.text.notes import Command, Note
from unpend.view import ClusterView

# These are checked before or with the pod's selector. Any other reason is about a node that the selector allows.
_EARLY_CODES = list(FILTER_CODES)[: list(FILTER_CODES).index("node-affinity") + 1]
# For these, the scheduler's own words say more than the table's phrase.
_QUOTED_CODES = ("node-name", "volume-conflict", "volume-claim-missing", "volume-unbound-immediate", "device-claim")
_DUMP_KINDS = (
    "nodes,ns,pods,events,deploy,rs,sts,ds,controllerrevisions,jobs,cronjobs,svc,endpointslices,pdb,quota,limits,"
    "pc,runtimeclasses,pvc,pv,sc,csinodes,csidrivers,csistoragecapacities,volumeattachments"
)
_DEVICE_KINDS = "resourceclaims,deviceclasses,resourceslices"


def explain_failed_scheduling(cluster: Cluster, pod: Pod, message: ParsedMessage) -> str | None:
    """Retells the message in one sentence, which leads with the nodes that the pod was meant for."""
    for reason in message.reasons:
        if reason.count is None:
            return f"The scheduler says: {_describe_pod_reason(cluster, pod, reason)}."
    late_reasons = [reason for reason in message.reasons if reason.code not in _EARLY_CODES]
    if late_reasons and (pinned_node := pinned_node_of(pod)):
        facts = format_list(_describe_node_reason(pod, reason) for reason in late_reasons)
        return f"It is pinned to {pinned_node}, and the scheduler says that this node {facts}."
    early_reasons = [reason for reason in message.reasons if reason.code in _EARLY_CODES]
    early_reasons.sort(key=lambda reason: reason.code == "node-affinity")
    parts = [
        f"{_describe_node_count(reason, message)} {_describe_node_reason(pod, reason)}"
        for reason in late_reasons + early_reasons
    ]
    return f"The scheduler says that {'; '.join(parts)}." if parts else None


def _describe_node_count(reason: MessageReason, message: ParsedMessage) -> str:
    if reason.count == message.total_nodes:
        return "the only node" if reason.count == 1 else f"each of the {reason.count} nodes"
    return "1 node" if reason.count == 1 else f"each of {reason.count} nodes"


def _describe_pod_reason(cluster: Cluster, pod: Pod, reason: MessageReason) -> str:
    if claim := _find_blamed_claim(cluster, pod, [reason]):
        from unpend.diagnosis.volumes.unbound_claims import explain_unbound_claim

        return f"{format_quote(reason.detail)}; its {explain_unbound_claim(cluster, claim)}"
    return format_quote(reason.detail)


def _find_blamed_claim(cluster: Cluster, pod: Pod, reasons: Iterable[MessageReason]) -> PersistentVolumeClaim | None:
    """The pod's first unbound claim, if the scheduler says that it has one."""
    if not any(reason.code == "volume-unbound-immediate" for reason in reasons):
        return None
    claims = (pod_claim.claim for pod_claim in list_pod_claims(cluster, pod))
    return next((claim for claim in claims if claim and not claim.is_bound), None)


def _describe_node_reason(pod: Pod, reason: MessageReason) -> str:
    """Fills in, from the pod's spec, what the scheduler leaves unnamed. The clause follows "this node"."""
    spec = pod.spec
    kind, _, resource = reason.code.partition(":")
    if reason.code == "insufficient:pods":
        return "is at its pod limit"
    if kind == "insufficient":
        needed = format_named_amount(resource, compute_requests(pod).get(resource, 0), round_up=True)
        return f"has less than the {needed} free that it asks for"
    taint = "=".join(filter(None, reason.facts.values()))
    ports = (str(port.host_port) for container in spec.containers for port in container.ports if port.host_port)
    wanted_pods = format_list(map(describe_affinity_term, spec.affinity.pod_affinity.required))
    avoided_pods = format_list(map(describe_affinity_term, spec.affinity.pod_anti_affinity.required), last="or")
    spread_keys = format_list(constraint.topology_key for constraint in spec.topology_spread_constraints)
    claims = f"its claim {format_list(pod.claim_names, last='or')}"
    clauses_by_code = {
        "taint": f"has {f'the taint {taint}' if taint else 'a taint'} that it does not tolerate",
        "node-affinity": f"does not match its {describe_node_selection(pod) or 'scheduler profile'}",
        "host-port": f"has its host port {format_list(ports, last='or')} taken",
        "pod-affinity": f"has no pod with {wanted_pods} nearby",
        "pod-anti-affinity": f"is near a pod that its anti-affinity avoids ({avoided_pods})",
        "existing-pod-anti-affinity": "is near a pod whose anti-affinity keeps it away",
        "topology-spread": f"would break its topology spread over {spread_keys}",
        "topology-spread-missing-label": f"lacks a label that its topology spread needs ({spread_keys})",
        "volume-node-affinity": f"cannot reach the volume of {claims}",
        "volume-zone": f"is not in the zone of {claims}",
        "volume-no-pv": f"has no volume for {claims}",
        "volume-capacity": f"has too little storage for {claims}",
        "volume-limit": "cannot attach more volumes",
    }
    if reason.code in clauses_by_code:
        return clauses_by_code[reason.code]
    if reason.code in FILTER_CODES and reason.code not in _QUOTED_CODES:
        return FILTER_CODES[reason.code].phrase.format_for(1)
    return f'fails with "{format_quote(reason.detail)}"'


def describe_claims_and_quotas(cluster: Cluster, pod: Pod, message: ParsedMessage | None) -> list[Note]:
    """What the objects of the pod's own namespace add, which even a user with few rights can read."""
    from unpend.diagnosis.volumes.provisioning import find_provisioner
    from unpend.diagnosis.volumes.unbound_claims import explain_unbound_claim

    # `explain_failed_scheduling` tells of this one.
    told = _find_blamed_claim(cluster, pod, message.reasons if message else ())
    notes = []
    for pod_claim in list_pod_claims(cluster, pod):
        claim = pod_claim.claim
        if not claim or claim.is_bound or claim is told:
            continue
        is_provisioned_at_once = not pod_claim.waits_for_first_consumer and find_provisioner(cluster, claim)
        if claim.selected_node or is_provisioned_at_once:
            notes.append(Note(f"Its {explain_unbound_claim(cluster, claim)}."))
    quotas = [quota for quota in cluster.all(ResourceQuota) if quota.namespace == pod.namespace and quota.status.hard]
    return [*notes, *map(_rule_out_quota, quotas)]


def _rule_out_quota(quota: ResourceQuota) -> Note:
    used = quota.status.used
    figures = [
        f"{resource} {used[resource].text if resource in used else 0} of {limit.text}"
        for resource, limit in sorted(quota.status.hard.items())
    ]
    return Note(
        f"Quota {quota.name} is not the cause: a quota stops a pod from being created, and this one exists. "
        f"In use: {format_list(figures)}."
    )


def advise_on_missing_data(view: ClusterView, pod: Pod, recorded: FailedSchedulingMessage | None) -> Note:
    """Says how to get a full answer: from the cluster's owners, or from a fuller dump."""
    if view.origin.is_live:
        return _draft_request_to_admins(view, pod, recorded)
    kinds = f"{_DUMP_KINDS},{_DEVICE_KINDS}" if pod.spec.resource_claims else _DUMP_KINDS
    command = view.origin.build_kubectl_command("get", kinds, "-A", "-o", "json")
    return Note("For a full answer, dump more of the cluster:", command)


def _draft_request_to_admins(view: ClusterView, pod: Pod, recorded: FailedSchedulingMessage | None) -> Note:
    # The name of a context is the asker's own, so it describes the cluster and stays out of the command.
    where = f" in context {view.origin.context}" if view.origin.context else ""
    message = (
        f"The scheduler says: {format_quote(recorded.text)}." if recorded else "The scheduler has left no message."
    )
    return Note(
        f"Send this to the cluster's owners. Pod {pod.full_name}{where} is Pending. It {_describe_needs(pod)}. "
        f"{message} I lack the rights to see more. Please grant me unpend's read-only ClusterRole, or run:",
        Command(("unpend", "why", pod.name, "-n", pod.namespace)),
    )


def _describe_needs(pod: Pod) -> str:
    requests = [
        format_named_amount(resource, amount, round_up=True)
        for resource, amount in compute_requests(pod).items()
        if resource != "pods"
    ]
    tolerated = [
        toleration.key or "every taint"
        for toleration in pod.spec.tolerations
        if not toleration.key.startswith("node.kubernetes.io/")
    ]
    needs = [f"asks for {format_list(requests) or 'no resources'}"]
    if selection := describe_node_selection(pod):
        needs.append(f"has {selection}")
    needs.append(f"tolerates {format_list(tolerated) or 'no special taints'}")
    if pod.claim_names:
        needs.append(f"uses {format_count(len(pod.claim_names), 'claim')} ({format_list(pod.claim_names)})")
    return format_list(needs)
