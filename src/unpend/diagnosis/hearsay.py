"""What can be said when the rules cannot be checked: the recorded message, read against the pod's own spec."""

from unpend.diagnosis import claims, intent
from unpend.diagnosis.phrases import term_words
from unpend.diagnosis.recorded import Recorded
from unpend.diagnosis.setting import Setting
from unpend.diagnosis.words import amount, count, listing, quoted, resource_name
from unpend.messages.readings import Message, Reason
from unpend.model.cluster import Cluster
from unpend.model.pods import Pod
from unpend.model.policies import ResourceQuota
from unpend.model.requests import requests
from unpend.scheduling.claims import claim_uses

# These are checked before or with the pod's selector. Any other reason is about a node that the selector allows.
_EARLY = ("cordoned", "node-name", "taint", "node-affinity")
_DUMP_KINDS = (
    "nodes,ns,pods,events,deploy,rs,sts,ds,jobs,pdb,quota,limits,pc,runtimeclasses,pvc,pv,sc,csinodes,csidrivers,csistoragecapacities,"
    "volumeattachments"
)


def reading(cluster: Cluster, pod: Pod, message: Message) -> str | None:
    """One sentence, which leads with the nodes that the pod was meant for."""
    late = [reason for reason in message.reasons if reason.code not in _EARLY]
    pinned = intent.pinned_to(pod)
    if general := next((reason for reason in message.reasons if reason.count is None), None):
        return f"The scheduler says: {_general(cluster, pod, general)}."
    if pinned and late:
        facts = listing(_predicate(pod, reason) for reason in late)
        return f"It is pinned to {pinned}, and the scheduler says that this node {facts}."
    early = [reason for reason in message.reasons if reason.code in _EARLY]
    shown = late + sorted(early, key=lambda reason: reason.code == "node-affinity")
    parts = [f"{_how_many(reason, message)} {_predicate(pod, reason)}" for reason in shown]
    return f"The scheduler says that {'; '.join(parts)}." if parts else None


def _how_many(reason: Reason, message: Message) -> str:
    if reason.count == message.total_nodes:
        return "the only node" if reason.count == 1 else f"each of the {reason.count} nodes"
    return "1 node" if reason.count == 1 else f"each of {reason.count} nodes"


def _general(cluster: Cluster, pod: Pod, reason: Reason) -> str:
    unbound = [use.claim for use in claim_uses(cluster, pod) if use.claim and not use.claim.bound]
    if reason.code == "volume-unbound-immediate" and unbound:
        return f"{quoted(reason.detail)}; its {claims.why_unbound(cluster, unbound[0])}"
    return quoted(reason.detail)


def _predicate(pod: Pod, reason: Reason) -> str:
    spec, (kind, _, resource) = pod.spec, reason.code.partition(":")
    if kind == "insufficient":
        needed = amount(resource, requests(pod).get(resource, 0), round_up=True)
        lacks = f"has less than the {needed} {resource_name(resource)} free that it asks for"
        return "is at its pod limit" if resource == "pods" else lacks
    taint = "=".join(filter(None, reason.facts.values()))
    ports = (str(port.host_port) for container in spec.containers for port in container.ports if port.host_port)
    spread = listing(constraint.topology_key for constraint in spec.topology_spread_constraints)
    volumes = f"its claim {listing(pod.claim_names, last='or')}"
    return {
        "cordoned": "is cordoned",
        "taint": f"has {f'the taint {taint}' if taint else 'a taint'} that it does not tolerate",
        "node-affinity": f"does not match its {intent.selector_words(pod) or 'scheduler profile'}",
        "host-port": f"has its host port {listing(ports, last='or')} taken",
        "pod-affinity": f"has no pod with {listing(map(term_words, spec.affinity.pod_affinity.required))} nearby",
        "pod-anti-affinity": "is near a pod that its anti-affinity avoids "
        f"({listing(map(term_words, spec.affinity.pod_anti_affinity.required), last='or')})",
        "existing-pod-anti-affinity": "is near a pod whose anti-affinity keeps it away",
        "topology-spread": f"would break its topology spread over {spread}",
        "topology-spread-missing-label": f"lacks a label that its topology spread needs ({spread})",
        "volume-node-affinity": f"cannot reach the volume of {volumes}",
        "volume-zone": f"is not in the zone of {volumes}",
        "volume-no-pv": f"has no volume for {volumes}",
        "volume-capacity": f"has too little storage for {volumes}",
        "volume-limit": "cannot attach more volumes",
    }.get(reason.code, f'fails with "{quoted(reason.detail)}"')


def own_objects(cluster: Cluster, pod: Pod) -> list[str]:
    """What the namespace's claims and quotas add."""
    notes = [
        f"Its {claims.why_unbound(cluster, use.claim)}."
        for use in claim_uses(cluster, pod)
        if use.claim and not use.claim.bound and (use.claim.selected_node or claims.provisioner(cluster, use.claim))
        if not use.delayed or use.claim.selected_node
    ]
    for quota in cluster.all(ResourceQuota):
        if quota.namespace == pod.namespace and quota.status.hard:
            used = quota.status.used
            figures = [
                f"{k} {used[k].text if k in used else 0} of {v.text}" for k, v in sorted(quota.status.hard.items())
            ]
            notes.append(
                f"Quota {quota.name} is not the cause: a quota stops a pod from being created, and this one exists. "
                f"In use: {listing(figures)}."
            )
    return notes


def request_to_owners(setting: Setting, pod: Pod, theirs: Recorded | None) -> str:
    # The name of a context is the asker's own, so it describes the cluster and stays out of the command.
    where = f" in context {setting.context}" if setting.context else ""
    needs = [f"{amount(r, n, round_up=True)} {resource_name(r)}" for r, n in requests(pod).items() if r != "pods"]
    tolerated = [t.key or "every taint" for t in pod.spec.tolerations if not t.key.startswith("node.kubernetes.io/")]
    facts = [
        f"asks for {listing(needs) or 'no resources'}",
        *([f"has {intent.selector_words(pod)}"] if intent.selector_words(pod) else []),
        f"tolerates {listing(tolerated) or 'no special taints'}",
        *([f"uses {count(len(pod.claim_names), 'claim')} ({listing(pod.claim_names)})"] if pod.claim_names else []),
    ]
    said = f"The scheduler says: {quoted(theirs.text)}." if theirs else "The scheduler has left no message."
    return (
        f"Send this to the cluster's owners. Pod {pod.full_name}{where} is Pending. It {listing(facts)}. {said} I lack "
        f"the rights to see more. Please grant me unpend's read-only ClusterRole, or run: "
        f"{setting._replace(context=None).unpend(pod)}"
    )


def request_for_dump(setting: Setting, pod: Pod) -> str:
    kinds = _DUMP_KINDS + (",resourceclaims,deviceclasses,resourceslices" if pod.spec.resource_claims else "")
    return f"For a full answer, dump more of the cluster: {setting.kubectl('get', kinds, '-A', '-o', 'json')}"
