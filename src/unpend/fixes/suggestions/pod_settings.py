"""Settings of the whole pod that answer an error which its program wrote."""

from collections.abc import Iterator

from unpend.catalog.machine_labels import ARCH_LABEL
from unpend.diagnosis.running import replicas
from unpend.fixes.moves.move import Impact, Move
from unpend.fixes.suggestions.suggestion import FailingWorkload, Suggestion, set_fields
from unpend.model.objects.workloads import DaemonSet
from unpend.model.patches import list_items, value_at

# Pod Security allows it at every level.
_FIRST_UNPRIVILEGED_PORT = "net.ipv4.ip_unprivileged_port_start"


def suggest_working_architecture(failing: FailingWorkload) -> Iterator[Suggestion]:
    """Only if other pods of the same revision run well on another architecture."""
    contrast = replicas.find_contrast(failing.target.cluster, failing.container.pod)
    if contrast is None or not contrast.working_architecture or isinstance(failing.target.subject, DaemonSet):
        return
    architecture = contrast.working_architecture
    side_effect = f"It no longer uses the {contrast.failing_architecture} nodes."
    patch = set_fields({("nodeSelector", ARCH_LABEL): architecture})
    title = f"add the nodeSelector {ARCH_LABEL}={architecture}"
    move = Move("architecture", title, "low", 1, (side_effect,), patch, impact=Impact.CORRECTION)
    yield Suggestion(move, f"whether it starts on every {architecture} node")


def suggest_no_service_links(failing: FailingWorkload) -> Iterator[Suggestion]:
    if failing.template_spec.get("enableServiceLinks") is False:
        return
    side_effect = "The program no longer gets variables such as NAME_SERVICE_HOST, except for the Kubernetes API."
    patch = set_fields({("enableServiceLinks",): False})
    move = Move("service links", "set enableServiceLinks to false", "low", 1, (side_effect,), patch)
    yield Suggestion(move, "whether the program needs those variables")


def suggest_unprivileged_ports(failing: FailingWorkload) -> Iterator[Suggestion]:
    """The API server refuses this sysctl for a pod in the host's network."""
    path = ("securityContext", "sysctls")
    sysctls = list_items(failing.template_spec, path)
    is_set = any(value_at(sysctl, ("name",)) == _FIRST_UNPRIVILEGED_PORT for sysctl in sysctls)
    if is_set or failing.is_bare_pod or failing.template_spec.get("hostNetwork"):
        return
    side_effect = "Any process in the pod may then listen on the pod's ports below 1024."
    patch = set_fields({path: [*sysctls, {"name": _FIRST_UNPRIVILEGED_PORT, "value": "0"}]})
    move = Move("ports", f"set the sysctl {_FIRST_UNPRIVILEGED_PORT} to 0", "low", 1, (side_effect,), patch)
    yield Suggestion(move, "whether its port is all that it is refused")


def suggest_volume_group(failing: FailingWorkload) -> Iterator[Suggestion]:
    """For a container that mounts a claim, as a user other than root, in a pod without an fsGroup."""
    spec, path = failing.template_spec, failing.container_path
    if path is None or value_at(spec, ("securityContext", "fsGroup")) is not None or not _mounts_claim(failing):
        return
    context = (spec.get("securityContext") or {}) | (value_at(spec, (*path, "securityContext")) or {})
    if not context.get("runAsUser"):
        return
    group = context.get("runAsGroup") or context["runAsUser"]
    side_effect = (
        f"The kubelet then gives all files on the pod's volumes to group {group}, and makes them writable for it. "
        "That is not undone by taking the setting away, and it is slow on a large volume."
    )
    patch = set_fields({("securityContext", "fsGroup"): group})
    move = Move("fsGroup", f"set the pod's fsGroup to {group}", "medium", 1, (side_effect,), patch)
    yield Suggestion(move, "whether it is the volume that the program may not use")


def _mounts_claim(failing: FailingWorkload) -> bool:
    claimed = {volume.name for volume in failing.container.pod.spec.volumes if volume.persistent_volume_claim}
    mounts = list_items(failing.template_spec, (*(failing.container_path or ()), "volumeMounts"))
    return any(str(value_at(mount, ("name",))) in claimed for mount in mounts)
