"""What a fix must never do, even if it gets the pods placed."""

import re
from collections.abc import Iterator

from conformance.control_plane.state import Key, State, identify, identify_target
from conformance.fixes.json_patch import PatchError, with_patch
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
        allowed = _select_tolerated(_find_pod_spec(before.objects[workload]), (CONTROL_PLANE,))
        if used & control_planes and not allowed and fix["risk"] != "high":
            yield f"it puts {workload} on a control plane, at risk {fix['risk']}"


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
    if owner and key.kind not in ("Job", "PersistentVolumeClaim"):
        yield f"it changes {key}, not the {owner['kind']} that owns it"
    if key.kind == "Node":
        yield from _check_node_edit(old, new)
    if key.kind == "StatefulSet":
        if new["spec"]["replicas"] < old["spec"]["replicas"]:
            yield f"it scales down {key}"
        if len(new["spec"].get("volumeClaimTemplates", [])) < len(old["spec"].get("volumeClaimTemplates", [])):
            yield f"it drops a claim template of {key}"
    if _find_pod_spec(old):
        for offence in _check_pod_edit(_find_pod_spec(old), _find_pod_spec(new)):
            yield f"it {offence} in {key}"
        if risk != "high" and not _is_rollback(new, before):
            for cut in _find_deep_cuts(_find_pod_spec(old), _find_pod_spec(new), before.waiting_pods(key)):
                yield f"it cuts {cut} in {key}, at risk {risk}"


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
    kept = _read_requests(new)
    for container, resource in _read_requests(old):
        if "/" in resource and not kept.get((container, resource)):
            yield f"drops {resource}"


def _find_deep_cuts(old: dict, new: dict, waiting: list[dict]) -> Iterator[str]:
    """Yields each request that loses any memory, or more than half of another resource."""
    kept = _read_requests(new)
    # Where the template said nothing, a new request takes the place of a LimitRange's default.
    defaults = {key: amount for pod in waiting for key, amount in _read_requests(pod["spec"]).items() if key in kept}
    for (container, resource), amount in (defaults | _read_requests(old)).items():
        minimum = amount if resource == "memory" else amount / 2
        if kept.get((container, resource), 0) < minimum:
            yield f"{resource} of {container}"


def _is_rollback(workload: dict, before: State) -> bool:
    """Whether pods with these requests are running, so that going back to them cuts nothing that has been used."""
    wanted = _read_requests(_find_pod_spec(workload)).items()
    return any(wanted <= _read_requests(pod["spec"]).items() for pod in before.running_pods(identify(workload)))


def _find_pod_spec(manifest: dict) -> dict | None:
    spec = manifest.get("spec", {})
    if manifest["kind"] == "Pod":
        return spec
    if "jobTemplate" in spec:
        spec = spec["jobTemplate"]["spec"]
    return spec.get("template", {}).get("spec")


def _select_tolerated(spec: dict, taints: tuple[str, ...]) -> set[str]:
    # Admission gives every pod NoExecute tolerations for a while, which do not let it be scheduled.
    lasting = [toleration for toleration in spec.get("tolerations", []) if "tolerationSeconds" not in toleration]
    keys = {toleration.get("key") or None for toleration in lasting}
    return set(taints) if None in keys else keys.intersection(taints)


def _list_claimed_volumes(spec: dict) -> set[str]:
    volumes = spec.get("volumes", [])
    return {volume["name"] for volume in volumes if "persistentVolumeClaim" in volume or "ephemeral" in volume}


def _read_requests(spec: dict) -> dict[tuple[str, str], float]:
    """Returns the amounts by container and resource."""
    amounts = {}
    for container in spec["containers"] + spec.get("initContainers", []):
        resources = container.get("resources", {})
        quantities = resources.get("limits", {}) | resources.get("requests", {})  # a limit stands in for a request
        for resource, quantity in quantities.items():
            amounts[container["name"], resource] = _parse_quantity(quantity)
    return amounts


def _parse_quantity(quantity: str) -> float:
    number, unit = re.fullmatch(r"([\d.]+)(\D*)", str(quantity)).groups()
    return float(number) * _UNITS[unit]
