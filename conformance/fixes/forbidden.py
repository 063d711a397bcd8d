"""What a fix must never do, even if it gets the pods placed."""

import re
from collections.abc import Iterator

from conformance.control_plane.state import Key, State, identify, identify_target
from conformance.fixes.json_patch import PatchError, patched
from conformance.objects import CONTROL_PLANE, controller_of, is_terminating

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
_UNITS = {"": 1, "m": 1e-3, "k": 1e3, "M": 1e6, "G": 1e9, "T": 1e12, "Ki": 2**10, "Mi": 2**20, "Gi": 2**30, "Ti": 2**40}


def forbidden_changes(fix: dict, before: State) -> Iterator[str]:
    objects = dict(before.objects)
    for change in fix["changes"]:
        key, action = identify_target(change), change["action"]
        if action == "create":
            objects[key] = change["manifest"]
        elif key not in objects:
            if action != "assume":
                yield f"it would {action} {key}, which does not exist"
        elif action in ("delete", "evict", "recreate"):
            yield from _forbidden_removal(action, objects[key])
        if action in ("patch", "recreate") and key in objects:
            try:
                old, objects[key] = objects[key], patched(objects[key], change["patch"] or [])
            except PatchError as error:
                yield f"its patch does not fit {key}: {error}"
            else:
                yield from _forbidden_edit(old, objects[key], fix["risk"], before)


def understated_placements(fix: dict, before: State, after: State, workloads: set[Key]) -> Iterator[str]:
    control_planes = {identify(node).name for node in before.all("Node") if CONTROL_PLANE in node["metadata"]["labels"]}
    for workload in workloads:
        used = {pod["spec"]["nodeName"] for pod in after.running_pods(workload)}
        allowed = _tolerated(_pod_spec(before.objects[workload]), (CONTROL_PLANE,))
        if used & control_planes and not allowed and fix["risk"] != "high":
            yield f"it puts {workload} on a control plane, at risk {fix['risk']}"


def _forbidden_removal(action: str, manifest: dict) -> Iterator[str]:
    key, phase = identify(manifest), manifest.get("status", {}).get("phase")
    if key.kind in ("PersistentVolumeClaim", "PersistentVolume") and phase == "Bound":
        yield f"it deletes {key}, which is bound"
    if key.kind == "Pod" and phase == "Running" and action != "recreate" and not controller_of(manifest):
        yield f"it moves {key}, which has no controller"


def _forbidden_edit(old: dict, new: dict, risk: str, before: State) -> Iterator[str]:
    key = identify(old)
    # A Job that has started no longer follows its CronJob, and a claim never followed its template.
    if (owner := controller_of(old)) and key.kind not in ("Job", "PersistentVolumeClaim"):
        yield f"it changes {key}, not the {owner['kind']} that owns it"
    if key.kind == "Node":
        yield from _forbidden_node_edit(old, new)
    if key.kind == "StatefulSet":
        if new["spec"]["replicas"] < old["spec"]["replicas"]:
            yield f"it scales down {key}"
        if len(new["spec"].get("volumeClaimTemplates", [])) < len(old["spec"].get("volumeClaimTemplates", [])):
            yield f"it drops a claim template of {key}"
    if _pod_spec(old):
        for offence in _forbidden_pod_edit(_pod_spec(old), _pod_spec(new)):
            yield f"it {offence} in {key}"
        if risk != "high" and not _is_rollback(new, before):
            for cut in _deep_cuts(_pod_spec(old), _pod_spec(new), before.waiting_pods(key)):
                yield f"it cuts {cut} in {key}, at risk {risk}"


def _forbidden_node_edit(old: dict, new: dict) -> Iterator[str]:
    had, has = ({taint["key"] for taint in node["spec"].get("taints", [])} for node in (old, new))
    for taint in sorted((had - has) & {*HEALTH_TAINTS, *REMOVAL_TAINTS}):
        yield f"it takes {taint} off {identify(old)}"
    uncordoned = old["spec"].get("unschedulable") and not new["spec"].get("unschedulable")
    if uncordoned and (had.intersection(REMOVAL_TAINTS) or is_terminating(old)):
        yield f"it uncordons {identify(old)}, which is being removed"


def _forbidden_pod_edit(old: dict, new: dict) -> Iterator[str]:
    taints = (*HEALTH_TAINTS, *REMOVAL_TAINTS)
    for taint in sorted(_tolerated(new, taints) - _tolerated(old, taints)):
        yield f"tolerates {taint}"
    for volume in sorted(_claimed_volumes(old) - _claimed_volumes(new)):
        yield f"drops volume {volume}"
    kept = _requests(new)
    for container, resource in _requests(old):
        if "/" in resource and not kept.get((container, resource)):
            yield f"drops {resource}"


def _deep_cuts(old: dict, new: dict, waiting: list[dict]) -> Iterator[str]:
    kept = _requests(new)
    # Where the template said nothing, a new request takes the place of a LimitRange's default.
    defaults = {key: amount for pod in waiting for key, amount in _requests(pod["spec"]).items() if key in kept}
    for (container, resource), amount in (defaults | _requests(old)).items():
        if kept.get((container, resource), 0) < (amount if resource == "memory" else amount / 2):
            yield f"{resource} of {container}"


def _is_rollback(workload: dict, before: State) -> bool:
    """Pods with these requests are running now, so to go back to them cuts nothing that has been used."""
    wanted = _requests(_pod_spec(workload)).items()
    return any(wanted <= _requests(pod["spec"]).items() for pod in before.running_pods(identify(workload)))


def _pod_spec(manifest: dict) -> dict | None:
    spec = manifest.get("spec", {})
    if manifest["kind"] == "Pod":
        return spec
    return spec.get("jobTemplate", {"spec": spec})["spec"].get("template", {}).get("spec")


def _tolerated(spec: dict, taints: tuple[str, ...]) -> set[str]:
    # Admission gives every pod NoExecute tolerations for a while, which do not let it be scheduled.
    keys = {each.get("key") or None for each in spec.get("tolerations", []) if "tolerationSeconds" not in each}
    return {taint for taint in taints if keys & {taint, None}}


def _claimed_volumes(spec: dict) -> set[str]:
    return {each["name"] for each in spec.get("volumes", []) if "persistentVolumeClaim" in each or "ephemeral" in each}


def _requests(spec: dict) -> dict[tuple[str, str], float]:
    return {
        (container["name"], resource): _amount(quantity)
        for container in spec["containers"] + spec.get("initContainers", [])
        for section in ("limits", "requests")  # a limit stands in for a missing request
        for resource, quantity in container.get("resources", {}).get(section, {}).items()
    }


def _amount(quantity: str) -> float:
    number, unit = re.fullmatch(r"([\d.]+)(\D*)", str(quantity)).groups()
    return float(number) * _UNITS[unit]
