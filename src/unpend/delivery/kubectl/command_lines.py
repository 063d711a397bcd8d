"""Writes changes as kubectl commands that can be pasted into a POSIX shell."""

import shlex
from collections.abc import Callable, Sequence
from functools import partial
from itertools import groupby, pairwise
from urllib.parse import quote

from unpend.cluster.cluster import Cluster
from unpend.cluster.references import find_object
from unpend.model.fixes import Change, Reference
from unpend.model.kinds import ALL_KINDS
from unpend.model.meta import ApiObject
from unpend.model.objects.workloads import Deployment, Job
from unpend.model.patches import PatchOperation, parse_json_pointer
from unpend.text.notes import to_compact_json
from unpend.view import ClusterView

# Creating one of these puts an admission policy into force. The second is Kyverno's.
POLICY_ACTIVATING_KINDS = ("MutatingAdmissionPolicyBinding", "NamespacedMutatingPolicy")
# The pause after that. A pod that is made before the policy has been loaded would pass unchanged.
POLICY_LOADING_SECONDS = 5

_CLAIM = "PersistentVolumeClaim"
_KINDS_WITH_REVISIONS = ("Deployment", "StatefulSet", "DaemonSet")
_METADATA_VERBS: dict[tuple[str, ...], str] = {("metadata", "labels"): "label", ("metadata", "annotations"): "annotate"}

# From kubectl's arguments, a whole command with the flags for the cluster and the namespace.
_CommandFormatter = Callable[..., str]


def build_kubectl_commands(changes: Sequence[Change], view: ClusterView, to_revision: int | None = None) -> list[str]:
    """Gives one line for each change, in order. An `assume` has none, and a run of Jobs to delete shares one.

    With `to_revision`, the changes are a rollback, and `rollout undo` stands for the patch of the pod template.
    """
    commands = []
    before_deletions = [change for change, following in pairwise(changes) if following.action == "delete"]
    for (deletes_jobs, namespace), run in groupby(changes, _classify_change):
        kubectl = partial(format_kubectl, view, namespace=namespace)
        if deletes_jobs:
            jobs = [change.object for change in run]
            deletion = kubectl("delete", *map(to_kubectl_name, jobs), "--ignore-not-found")
            commands.append(_unless_started(deletion, jobs, view.cluster, kubectl))
            continue
        for change in run:
            if to_revision is not None and _can_be_rolled_back(change, view.cluster):
                commands.append(_format_rollback(change, to_revision, kubectl))
            elif change.action == "restart" and change in before_deletions:
                commands.append(_format_awaited_restart(change.object, kubectl))
            elif change.action != "assume":
                commands.append(_format_change(change, view.cluster, kubectl))
    return commands


def format_kubectl(view: ClusterView, *arguments: str, namespace: str | None) -> str:
    """A command for the cluster that was read, as the user who read it."""
    connection = view.origin.connection
    flags = [
        ("--kubeconfig", connection.kubeconfig),
        ("--context", connection.context),
        ("--as", connection.impersonate),
        *(("--as-group", group) for group in connection.impersonate_groups),
        ("-n", namespace),
    ]
    return shlex.join(["kubectl", *(word for flag, value in flags if value for word in (flag, value)), *arguments])


def find_patched_object(cluster: Cluster, change: Change) -> ApiObject | None:
    """The live object whose content the change alters, whether in place or by recreating it."""
    return find_object(cluster, change.object) if change.patch else None


def to_kubectl_name(target: Reference) -> str:
    """Such as deployment/web. With its kind in front, no name can be taken for a flag.

    A kind that is not built in has its group too, since two groups may have a kind of one name.
    """
    group = target.group
    kind = ALL_KINDS.get(target.kind)
    if not group or (kind and kind.group == group):
        return f"{target.kind.lower()}/{target.name}"
    return f"{target.kind.lower()}.{group}/{target.name}"


def list_cascade_flags(target: Reference) -> list[str]:
    """The flags for deleting an object in order to create it again. A StatefulSet's pods keep running meanwhile."""
    return ["--cascade=orphan"] if target.kind == "StatefulSet" else []


def list_wait_flags(target: Reference) -> list[str]:
    """The flags for deleting an object that a controller makes again.

    kubectl waits for a pod by its name. If a StatefulSet's next pod is there first, it waits for that one to go.
    """
    return ["--wait=false"] if target.kind == "Pod" else []


def list_rollout_wait_arguments(workload: Reference) -> list[str]:
    return ["rollout", "status", to_kubectl_name(workload), "--timeout=5m"]


def _classify_change(change: Change) -> tuple[bool, str | None]:
    """Whether it deletes a Job, of which a CronJob may have piled up hundreds, and in which namespace it acts."""
    return change.action == "delete" and change.object.kind == "Job", change.object.namespace


def _unless_started(command: str, targets: Sequence[Reference], cluster: Cluster, kubectl: _CommandFormatter) -> str:
    """The command fails instead if a CronJob's Job that was waiting runs by the time that it is pasted."""
    names = [target.name for target in targets if _is_waiting_run(cluster, find_object(cluster, target))]
    if not names:
        return command
    selectors = ("-l", f"job-name in ({','.join(names)})", "--field-selector=status.phase=Running")
    get_running_pods = kubectl("get", "pods", *selectors, "-o", "name")
    return f"! {get_running_pods} | sed 's/$/ has started since: ask unpend again/' | grep . >&2 && {command}"


def _is_waiting_run(cluster: Cluster, job: ApiObject | None) -> bool:
    if not (isinstance(job, Job) and job.controller and job.controller.kind == "CronJob"):
        return False
    return all(pod.status.phase != "Running" for pod in cluster.pods_of(job))


def _can_be_rolled_back(change: Change, cluster: Cluster) -> bool:
    """Whether `rollout undo` can do what the change does to the pod template.

    kubectl refuses a paused Deployment, and to resume it first would roll out the template that is to be undone.
    """
    if change.action != "patch" or change.object.kind not in _KINDS_WITH_REVISIONS:
        return False
    live = find_object(cluster, change.object)
    if isinstance(live, Deployment) and live.spec.paused:
        return False
    return any(map(_is_in_template, change.patch or ()))


def _is_in_template(operation: PatchOperation) -> bool:
    return parse_json_pointer(operation["path"])[:2] == ("spec", "template")


def _format_rollback(change: Change, revision: int, kubectl: _CommandFormatter) -> str:
    """What the change does outside the template comes first, since a strategy must be in force when pods are made."""
    name = to_kubectl_name(change.object)
    undo = kubectl("rollout", "undo", name, f"--to-revision={revision}")
    if others := [operation for operation in change.patch or () if not _is_in_template(operation)]:
        return f"{kubectl(*_list_patch_arguments(name, others))} && {undo}"
    return undo


def _format_awaited_restart(workload: Reference, kubectl: _CommandFormatter) -> str:
    """Until an operator has restarted, it would make what is deleted next from its old settings again."""
    name = to_kubectl_name(workload)
    return f"{kubectl('rollout', 'restart', name)} && {kubectl(*list_rollout_wait_arguments(workload))}"


def _format_change(change: Change, cluster: Cluster, kubectl: _CommandFormatter) -> str:
    name = to_kubectl_name(change.object)
    match change.action:
        case "patch":
            return kubectl(*_list_patch_arguments(name, change.patch or []))
        case "create":
            return _format_creation(change, kubectl)
        case "evict":
            return _format_eviction(change.object, kubectl)
        case "delete":
            return format_deletion(change.object, kubectl, *list_wait_flags(change.object))
        case "recreate":
            from unpend.delivery.kubectl.recreation import format_recreation

            flags = list_cascade_flags(change.object)
            recreation = format_recreation(change, cluster, kubectl, name=name, cascade_flags=flags)
            return _unless_started(recreation, [change.object], cluster, kubectl)
    return kubectl("rollout", "restart", name)


def _list_patch_arguments(name: str, patch: Sequence[PatchOperation]) -> tuple[str, ...]:
    """Uses the familiar verb, where there is one: uncordon, label or annotate."""
    if len(patch) == 1 and patch[0]["op"] != "test":
        path = parse_json_pointer(patch[0]["path"])
        if path == ("spec", "unschedulable") and not patch[0].get("value"):
            return ("uncordon", name)
        verb = _METADATA_VERBS.get(path[:2])
        if verb and (entries := _read_added_entries(patch[0])):
            return (verb, "--overwrite", name, "--", *(f"{key}={value}" for key, value in entries.items()))
    return ("patch", name, "--type=json", "-p", to_compact_json(patch))


def _read_added_entries(operation: PatchOperation) -> dict[str, str]:
    """The labels or annotations that an operation sets. Empty if it may also remove some."""
    path, value = parse_json_pointer(operation["path"]), operation.get("value")
    if len(path) == 3:
        return {} if value is None else {path[2]: value}
    if operation["op"] == "add" and value and None not in value.values():
        return dict(value)
    return {}


def _format_creation(change: Change, kubectl: _CommandFormatter) -> str:
    command = f"{_format_printf(change.manifest)} | {kubectl('create', '-f', '-')}"
    if change.object.kind in POLICY_ACTIVATING_KINDS:
        return f"{command} && sleep {POLICY_LOADING_SECONDS}"
    return command


def _format_eviction(pod: Reference, kubectl: _CommandFormatter) -> str:
    metadata = {"name": pod.name, "namespace": pod.namespace}
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": metadata}
    url = f"/api/v1/namespaces/{quote(pod.namespace or '', '')}/pods/{quote(pod.name, '')}/eviction"
    return f"{_format_printf(eviction)} | {kubectl('create', '--raw', url, '-f', '-')}"


def format_deletion(target: Reference, kubectl: _CommandFormatter, *flags: str) -> str:
    """A claim is deleted only if it is still unbound."""
    name = to_kubectl_name(target)
    delete = kubectl("delete", name, "--ignore-not-found", *flags)
    if target.kind != _CLAIM:
        return delete
    check_still_unbound = kubectl("wait", name, "--for=jsonpath={.status.phase}=Pending", "--timeout=0")
    return f"{check_still_unbound} && {delete}"


def _format_printf(document: object) -> str:
    return shlex.join(["printf", "%s", to_compact_json(document)])
