"""What can be said when the rules cannot be checked: the recorded message, read against the pod's own spec."""

from unpend.cluster.cluster import Cluster
from unpend.diagnosis import unbound_claims
from unpend.diagnosis.blocker_phrases import describe_affinity_term
from unpend.diagnosis.setting import Setting
from unpend.diagnosis.unscheduled.failed_scheduling import FailedSchedulingMessage
from unpend.messages.parsed import MessageReason, ParsedMessage
from unpend.model.objects.pods import Pod
from unpend.model.objects.policies import ResourceQuota
from unpend.model.requests import compute_requests
from unpend.scheduling.volume_claims import list_pod_claims
from unpend.simulation import pinning
from unpend.text.english import format_amount, format_count, format_list, format_quote, format_resource

# These are checked before or with the pod's selector. Any other reason is about a node that the selector allows.
_EARLY = ("cordoned", "node-name", "taint", "node-affinity")
_DUMP_KINDS = (
    "nodes,ns,pods,events,deploy,rs,sts,ds,jobs,pdb,quota,limits,pc,runtimeclasses,pvc,pv,sc,csinodes,csidrivers,csistoragecapacities,"
    "volumeattachments"
)


def explain_failed_scheduling(cluster: Cluster, pod: Pod, message: ParsedMessage) -> str | None:
    """One sentence, which leads with the nodes that the pod was meant for."""
    late = [reason for reason in message.reasons if reason.code not in _EARLY]
    pinned = pinning.pinned_node_of(pod)
    if general := next((reason for reason in message.reasons if reason.count is None), None):
        return f"The scheduler says: {_general(cluster, pod, general)}."
    if pinned and late:
        facts = format_list(_predicate(pod, reason) for reason in late)
        return f"It is pinned to {pinned}, and the scheduler says that this node {facts}."
    early = [reason for reason in message.reasons if reason.code in _EARLY]
    shown = late + sorted(early, key=lambda reason: reason.code == "node-affinity")
    parts = [f"{_how_many(reason, message)} {_predicate(pod, reason)}" for reason in shown]
    return f"The scheduler says that {'; '.join(parts)}." if parts else None


def _how_many(reason: MessageReason, message: ParsedMessage) -> str:
    if reason.count == message.total_nodes:
        return "the only node" if reason.count == 1 else f"each of the {reason.count} nodes"
    return "1 node" if reason.count == 1 else f"each of {reason.count} nodes"


def _general(cluster: Cluster, pod: Pod, reason: MessageReason) -> str:
    unbound = [use.claim for use in list_pod_claims(cluster, pod) if use.claim and not use.claim.is_bound]
    if reason.code == "volume-unbound-immediate" and unbound:
        return f"{format_quote(reason.detail)}; its {unbound_claims.explain_unbound_claim(cluster, unbound[0])}"
    return format_quote(reason.detail)


def _predicate(pod: Pod, reason: MessageReason) -> str:
    spec, (kind, _, resource) = pod.spec, reason.code.partition(":")
    if kind == "insufficient":
        needed = format_amount(resource, compute_requests(pod).get(resource, 0), round_up=True)
        lacks = f"has less than the {needed} {format_resource(resource)} free that it asks for"
        return "is at its pod limit" if resource == "pods" else lacks
    taint = "=".join(filter(None, reason.facts.values()))
    ports = (str(port.host_port) for container in spec.containers for port in container.ports if port.host_port)
    spread = format_list(constraint.topology_key for constraint in spec.topology_spread_constraints)
    volumes = f"its claim {format_list(pod.claim_names, last='or')}"
    return {
        "cordoned": "is cordoned",
        "taint": f"has {f'the taint {taint}' if taint else 'a taint'} that it does not tolerate",
        "node-affinity": f"does not match its {pinning.describe_node_selection(pod) or 'scheduler profile'}",
        "host-port": f"has its host port {format_list(ports, last='or')} taken",
        "pod-affinity": f"has no pod with {format_list(map(describe_affinity_term, spec.affinity.pod_affinity.required))} nearby",
        "pod-anti-affinity": "is near a pod that its anti-affinity avoids "
        f"({format_list(map(describe_affinity_term, spec.affinity.pod_anti_affinity.required), last='or')})",
        "existing-pod-anti-affinity": "is near a pod whose anti-affinity keeps it away",
        "topology-spread": f"would break its topology spread over {spread}",
        "topology-spread-missing-label": f"lacks a label that its topology spread needs ({spread})",
        "volume-node-affinity": f"cannot reach the volume of {volumes}",
        "volume-zone": f"is not in the zone of {volumes}",
        "volume-no-pv": f"has no volume for {volumes}",
        "volume-capacity": f"has too little storage for {volumes}",
        "volume-limit": "cannot attach more volumes",
    }.get(reason.code, f'fails with "{format_quote(reason.detail)}"')


def describe_claims_and_quotas(cluster: Cluster, pod: Pod) -> list[str]:
    """What the namespace's claims and quotas add."""
    notes = [
        f"Its {unbound_claims.explain_unbound_claim(cluster, use.claim)}."
        for use in list_pod_claims(cluster, pod)
        if use.claim
        and not use.claim.is_bound
        and (use.claim.selected_node or unbound_claims.find_provisioner(cluster, use.claim))
        if not use.waits_for_first_consumer or use.claim.selected_node
    ]
    for quota in cluster.all(ResourceQuota):
        if quota.namespace == pod.namespace and quota.status.hard:
            used = quota.status.used
            figures = [
                f"{k} {used[k].text if k in used else 0} of {v.text}" for k, v in sorted(quota.status.hard.items())
            ]
            notes.append(
                f"Quota {quota.name} is not the cause: a quota stops a pod from being created, and this one exists. "
                f"In use: {format_list(figures)}."
            )
    return notes


def draft_request_to_admins(setting: Setting, pod: Pod, theirs: FailedSchedulingMessage | None) -> str:
    # The name of a context is the asker's own, so it describes the cluster and stays out of the command.
    where = f" in context {setting.context}" if setting.context else ""
    needs = [
        f"{format_amount(r, n, round_up=True)} {format_resource(r)}"
        for r, n in compute_requests(pod).items()
        if r != "pods"
    ]
    tolerated = [t.key or "every taint" for t in pod.spec.tolerations if not t.key.startswith("node.kubernetes.io/")]
    facts = [
        f"asks for {format_list(needs) or 'no resources'}",
        *([f"has {pinning.describe_node_selection(pod)}"] if pinning.describe_node_selection(pod) else []),
        f"tolerates {format_list(tolerated) or 'no special taints'}",
        *(
            [f"uses {format_count(len(pod.claim_names), 'claim')} ({format_list(pod.claim_names)})"]
            if pod.claim_names
            else []
        ),
    ]
    said = f"The scheduler says: {format_quote(theirs.text)}." if theirs else "The scheduler has left no message."
    return (
        f"Send this to the cluster's owners. Pod {pod.full_name}{where} is Pending. It {format_list(facts)}. {said} I lack "
        f"the rights to see more. Please grant me unpend's read-only ClusterRole, or run: "
        f"{setting._replace(context=None).unpend(pod)}"
    )


def advise_fuller_dump(setting: Setting, pod: Pod) -> str:
    kinds = _DUMP_KINDS + (",resourceclaims,deviceclasses,resourceslices" if pod.spec.resource_claims else "")
    return f"For a full answer, dump more of the cluster: {setting.kubectl('get', kinds, '-A', '-o', 'json')}"
