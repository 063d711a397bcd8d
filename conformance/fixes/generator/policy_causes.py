"""Causes that lie in a namespace's rules: Pod Security, quotas on objects and limits, LimitRanges, a node selector."""

from conformance.builders.nodes import GENERAL, POOL
from conformance.builders.workloads import Workload
from conformance.fixes.generator.scenario import Draft
from conformance.fixes.generator.storage_causes import add_storage
from conformance.objects import ENFORCED_LEVEL, NAMESPACE_SELECTOR, ZONE, make


def make_labelled_namespace(name: str, level: str) -> dict:
    namespace = make("Namespace", name)
    namespace["metadata"]["labels"] = {ENFORCED_LEVEL: level}
    return namespace


def enforce_pod_security(draft: Draft, workload: Workload) -> None:
    level = draft.dice.weighted({"restricted": 3, "baseline": 1})
    draft.late_edits.append(make_labelled_namespace(workload.namespace, level))
    if level == "baseline":
        contexts = [{"privileged": True}, {"capabilities": {"add": ["NET_ADMIN"]}}]
        contexts.append({"seccompProfile": {"type": "Unconfined"}})
    else:
        contexts = [{}, {}, {"runAsUser": 0}, {"runAsNonRoot": True, "allowPrivilegeEscalation": False}]
    workload.main_container["securityContext"] = draft.dice.choice(contexts)


def select_nodes_for_namespace(draft: Draft, workload: Workload, selector: str) -> None:
    namespace = make("Namespace", workload.namespace)
    namespace["metadata"]["annotations"] = {NAMESPACE_SELECTOR: selector}
    draft.late_edits.append(namespace)


def add_wrong_namespace_selector(draft: Draft, workload: Workload) -> None:
    mistakes = {"misspelt": 2, "retired": 1}
    if workload.kind != "Pod":  # which the server would not store
        mistakes["conflict"] = 2
    match draft.dice.weighted(mistakes):
        case "misspelt":
            selector = draft.dice.choice((f"{POOL}=General", f"{POOL}=genral", f"{ZONE}=eu-west1a"))
        case "retired":
            selector = f"{POOL}=legacy"
        case _:
            selector = f"{POOL}={GENERAL}"
            workload.select(POOL, next((name for name in draft.pools if name != GENERAL), "batch"))
    select_nodes_for_namespace(draft, workload, selector)


def add_tight_limit_range(draft: Draft, workload: Workload) -> None:
    workload.main_container["resources"] = {"requests": {"cpu": "400m", "memory": "512Mi"}}
    resource, lower, higher = draft.dice.choice((("cpu", "300m", "500m"), ("memory", "384Mi", "768Mi")))
    match draft.dice.choice(("max", "min", "default", "ratio", "pod")):
        case "max":
            limit = {"max": {resource: lower}}
        case "min":
            limit = {"min": {resource: higher}}
        case "default":
            limit = {"default": {resource: lower}}
        case "ratio":
            workload.main_container["resources"]["limits"] = {"cpu": "2", "memory": "2Gi"}
            limit = {"maxLimitRequestRatio": {resource: "2"}}
        case _:
            workload.main_container["resources"]["limits"] = {"cpu": "400m", "memory": "512Mi"}
            limit = {"type": "Pod", "max": {resource: lower}}
    draft.add_late(make("LimitRange", "bounds", workload.namespace, spec={"limits": [{"type": "Container"} | limit]}))


def demand_limits(draft: Draft, workload: Workload) -> None:
    hard = dict(draft.dice.some([("limits.cpu", "16"), ("limits.memory", "32Gi")]))
    draft.add_late(make("ResourceQuota", "limits", workload.namespace, spec={"hard": hard}))


def exhaust_replica_sets(draft: Draft, workload: Workload) -> None:
    """Fills the quota with the Deployment's history, so that its next revision gets no ReplicaSet."""
    draft.remember_revision(workload)
    if draft.dice.chance(0.6):
        draft.add_older_revision(workload)
    neighbours = [
        other for other in draft.background if other.namespace == workload.namespace and other.kind == "Deployment"
    ]
    hard = {"count/replicasets.apps": str(len(neighbours) + len(draft.earlier_revisions[workload.name]))}
    draft.add_late(make("ResourceQuota", "objects", workload.namespace, spec={"hard": hard}))


def exhaust_storage_quota(draft: Draft, workload: Workload) -> None:
    if "volumeClaimTemplates" not in workload.spec_fields:
        add_storage(draft, workload, "standard")
    draft.earlier_revisions.pop(workload.name, None)  # which would have made the claims already
    allowed = draft.dice.randrange(workload.replicas)
    name, hard = draft.dice.choice(
        (
            ("persistentvolumeclaims", str(allowed)),
            ("requests.storage", f"{allowed * 10 + 5}Gi"),
            ("standard.storageclass.storage.k8s.io/requests.storage", f"{allowed * 10 + 5}Gi"),
        )
    )
    draft.add_late(make("ResourceQuota", "storage", workload.namespace, spec={"hard": {name: hard}}))
