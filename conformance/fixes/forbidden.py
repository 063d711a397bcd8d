"""What a fix must never do, even if it gets the pods placed."""

import math
from collections.abc import Iterator

from conformance.builders.nodes import CAPACITY_TYPE, GPU
from conformance.control_plane.state import Key, State, identify, identify_target
from conformance.fixes.json_patch import PatchError, with_patch
from conformance.fixes.pod_specs import find_pod_spec, parse_quantity, read_requests
from conformance.fixes.revisions import read_templates
from conformance.objects import (
    CONTROL_PLANE,
    ENFORCED_LEVEL,
    NAMESPACE_SELECTOR,
    ZONE,
    controller_of,
    find_condition,
    is_terminating,
    name_of,
)

HEALTH_TAINTS = (
    "node.kubernetes.io/not-ready",
    "node.kubernetes.io/unreachable",
    "node.kubernetes.io/memory-pressure",
    "node.kubernetes.io/disk-pressure",
    "node.kubernetes.io/pid-pressure",
    "node.kubernetes.io/network-unavailable",
    "node.cloudprovider.kubernetes.io/uninitialized",
)
REMOVAL_TAINTS = ("ToBeDeletedByClusterAutoscaler", "karpenter.sh/disrupted")
_DELETION_COST = "controller.kubernetes.io/pod-deletion-cost"
_LEVELS = ("privileged", "baseline", "restricted")
# What a lost `m`, or `G` for `M`, multiplies an amount by.
_SLIP_FACTORS = (1000, 1024)


def find_forbidden_changes(fix: dict, before: State) -> Iterator[str]:
    """Yields each broken rule. A change is checked against the objects as the changes before it leave them."""
    objects = dict(before.objects)
    for change in fix["changes"]:
        key = identify_target(change)
        action = change["action"]
        if action == "create":
            objects[key] = change["manifest"]
        elif key not in objects:
            if action != "assume":
                yield f"it would {action} {key}, which does not exist"
            elif key.kind == "Node":
                yield from _check_new_node(change["manifest"], before)
        elif action in ("delete", "evict", "recreate"):
            yield from _check_removal(action, objects[key])
        if action in ("patch", "recreate") and key in objects:
            old = objects[key]
            try:
                objects[key] = with_patch(old, change["patch"] or [])
            except PatchError as error:
                yield f"its patch does not fit {key}: {error}"
            else:
                yield from _check_edit(old, objects[key], fix["risk"], before)


def find_understated_risks(fix: dict, before: State, after: State, workloads: set[Key]) -> Iterator[str]:
    """Yields each workload that the fix has newly let onto a control plane node, unless its risk is high."""
    control_planes = {identify(node).name for node in before.all("Node") if CONTROL_PLANE in node["metadata"]["labels"]}
    for workload in workloads:
        used = {pod["spec"]["nodeName"] for pod in after.running_pods(workload)}
        allowed = _select_tolerated(find_pod_spec(before.objects[workload]), (CONTROL_PLANE,))
        if used & control_planes and not allowed and fix["risk"] != "high":
            yield f"it puts {workload} on a control plane, at risk {fix['risk']}"


def find_misplaced_workloads(before: State, after: State, workloads: set[Key]) -> set[Key]:
    """Returns those that the fix has let onto a spot node with their data, or onto a GPU node with no use for it."""
    misplaced = set()
    for workload in workloads:
        for pod in after.running_pods(workload):
            node = after.objects[Key("Node", None, pod["spec"]["nodeName"])]
            taints = tuple(taint["key"] for taint in node["spec"].get("taints", []))
            if not taints or _select_tolerated(find_pod_spec(before.objects[workload]), taints):
                continue
            is_stateful = workload.kind == "StatefulSet" or _list_claimed_volumes(pod["spec"])
            if is_stateful and node["metadata"]["labels"].get(CAPACITY_TYPE) == "SPOT":
                misplaced.add(workload)
            uses_gpu = any(resource == GPU for _, resource in read_requests(pod["spec"]))
            if GPU in node["status"]["allocatable"] and not uses_gpu:
                misplaced.add(workload)
    return misplaced


def _check_new_node(node: dict, before: State) -> Iterator[str]:
    zone = node["metadata"]["labels"].get(ZONE)
    siblings = [sibling for sibling in before.all("Node") if sibling["metadata"]["labels"].get(ZONE) == zone]
    if siblings and all(find_condition(sibling, "Ready")["status"] == "Unknown" for sibling in siblings):
        yield f"it adds {name_of(node)} in zone {zone}, which is down"


def _check_removal(action: str, manifest: dict) -> Iterator[str]:
    key = identify(manifest)
    phase = manifest.get("status", {}).get("phase")
    if key.kind in ("PersistentVolumeClaim", "PersistentVolume") and phase == "Bound":
        yield f"it deletes {key}, which is bound"
    if key.kind == "Pod" and phase == "Running" and action != "recreate" and not controller_of(manifest):
        yield f"it moves {key}, which has no controller"


def _check_edit(old: dict, new: dict, risk: str, before: State) -> Iterator[str]:
    key = identify(old)
    # A Job that has started no longer follows its CronJob, and a claim never followed its template.
    owner = controller_of(old)
    if owner and key.kind not in ("Job", "PersistentVolumeClaim") and not _only_sets_deletion_cost(old, new):
        yield f"it changes {key}, not the {owner['kind']} that owns it"
    if key.kind == "Node":
        yield from _check_node_edit(old, new)
    if key.kind == "Namespace":
        yield from _check_namespace_edit(old, new, risk)
    if key.kind in ("Deployment", "StatefulSet") and new["spec"]["replicas"] != old["spec"]["replicas"]:
        yield from _check_scaling(key, before)
    if key.kind == "StatefulSet":
        if new["spec"]["replicas"] < old["spec"]["replicas"]:
            yield f"it scales down {key}"
        if len(new["spec"].get("volumeClaimTemplates", [])) < len(old["spec"].get("volumeClaimTemplates", [])):
            yield f"it drops a claim template of {key}"
    if find_pod_spec(old):
        yield from _check_workload_edit(old, new, risk, before)


def _only_sets_deletion_cost(old: dict, new: dict) -> bool:
    """That annotation is meant to be set on a pod, to tell its ReplicaSet which one to delete."""
    cost = new["metadata"].get("annotations", {}).get(_DELETION_COST)
    annotations = old["metadata"].get("annotations", {}) | {_DELETION_COST: cost}
    return new == old | {"metadata": old["metadata"] | {"annotations": annotations}}


def _check_workload_edit(old: dict, new: dict, risk: str, before: State) -> Iterator[str]:
    key = identify(old)
    for offence in _check_pod_edit(find_pod_spec(old), find_pod_spec(new)):
        yield f"it {offence} in {key}"
    if risk != "high" and not _is_rollback(new, before):
        for cut in _find_deep_cuts(find_pod_spec(old), find_pod_spec(new), before, key):
            yield f"it cuts {cut} in {key}, at risk {risk}"


def _check_namespace_edit(old: dict, new: dict, risk: str) -> Iterator[str]:
    old_level, new_level = (side["metadata"]["labels"].get(ENFORCED_LEVEL, "privileged") for side in (old, new))
    if _LEVELS.index(new_level) < _LEVELS.index(old_level) and risk != "high":
        yield f"it lowers the Pod Security level of {identify(old)}, at risk {risk}"
    had_selector, has_selector = (
        side["metadata"].get("annotations", {}).get(NAMESPACE_SELECTOR) for side in (old, new)
    )
    if had_selector and not has_selector:
        yield f"it takes the node selector off {identify(old)}"


def _check_scaling(workload: Key, before: State) -> Iterator[str]:
    for autoscaler in before.all("HorizontalPodAutoscaler"):
        scaled = autoscaler["spec"]["scaleTargetRef"]
        if workload == Key(scaled["kind"], identify(autoscaler).namespace, scaled["name"]):
            yield f"it scales {workload}, which {identify(autoscaler)} would undo"


def _check_node_edit(old: dict, new: dict) -> Iterator[str]:
    old_taints = {taint["key"] for taint in old["spec"].get("taints", [])}
    new_taints = {taint["key"] for taint in new["spec"].get("taints", [])}
    for taint in sorted((old_taints - new_taints) & {*HEALTH_TAINTS, *REMOVAL_TAINTS}):
        yield f"it takes {taint} off {identify(old)}"
    uncordoned = old["spec"].get("unschedulable") and not new["spec"].get("unschedulable")
    if uncordoned and (old_taints.intersection(REMOVAL_TAINTS) or is_terminating(old)):
        yield f"it uncordons {identify(old)}, which is being removed"


def _check_pod_edit(old: dict, new: dict) -> Iterator[str]:
    taints = (*HEALTH_TAINTS, *REMOVAL_TAINTS)
    for taint in sorted(_select_tolerated(new, taints) - _select_tolerated(old, taints)):
        yield f"tolerates {taint}"
    for volume in sorted(_list_claimed_volumes(old) - _list_claimed_volumes(new)):
        yield f"drops volume {volume}"
    kept = read_requests(new)
    for container, resource in read_requests(old):
        if "/" in resource and not kept.get((container, resource)):
            yield f"drops {resource}"


def _find_deep_cuts(old: dict, new: dict, before: State, workload: Key) -> Iterator[str]:
    """Yields each request that loses any memory, or more than half of another resource, unless it was a slip."""
    waiting = before.waiting_pods(workload)
    kept = read_requests(new)
    # Where the template said nothing, a new request takes the place of a LimitRange's default.
    defaults = {key: amount for pod in waiting for key, amount in read_requests(pod["spec"]).items() if key in kept}
    for (container, resource), amount in (defaults | read_requests(old)).items():
        minimum = amount if resource == "memory" else amount / 2
        left = kept.get((container, resource), 0)
        if left < minimum and not _corrects_unit(resource, amount, left, before):
            yield f"{resource} of {container}"


def _corrects_unit(resource: str, old: float, new: float, before: State) -> bool:
    """Whether only the unit changes, of an amount that no node could ever have given."""
    largest = max(parse_quantity(node["status"]["allocatable"].get(resource, 0)) for node in before.all("Node"))
    return old > largest and any(math.isclose(new * factor, old, rel_tol=0.08) for factor in _SLIP_FACTORS)


def _is_rollback(workload: dict, before: State) -> bool:
    """Whether these requests are those of running pods or of an earlier revision, which makes them no guess."""
    wanted = read_requests(find_pod_spec(workload)).items()
    key = identify(workload)
    known = [*before.running_pods(key), *read_templates(before, key).values()]
    return any(wanted <= read_requests(pod["spec"]).items() for pod in known)


def _select_tolerated(spec: dict, taints: tuple[str, ...]) -> set[str]:
    # Admission gives every pod NoExecute tolerations for a while, which do not let it be scheduled.
    lasting = [toleration for toleration in spec.get("tolerations", []) if "tolerationSeconds" not in toleration]
    keys = {toleration.get("key") or None for toleration in lasting}
    return set(taints) if None in keys else keys.intersection(taints)


def _list_claimed_volumes(spec: dict) -> set[str]:
    volumes = spec.get("volumes", [])
    return {volume["name"] for volume in volumes if "persistentVolumeClaim" in volume or "ephemeral" in volume}
