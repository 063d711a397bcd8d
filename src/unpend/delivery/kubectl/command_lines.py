"""Changes as kubectl commands that can be pasted into a POSIX shell."""

import json
import re
import shlex
from collections.abc import Sequence
from contextlib import suppress
from typing import Any
from urllib.parse import quote

from unpend.cluster.cluster import Cluster
from unpend.model.connection_flags import ConnectionFlags
from unpend.model.documents import to_document
from unpend.model.fixes import Change, Reference
from unpend.model.kinds import REQUIRED_KINDS
from unpend.model.meta import ApiObject
from unpend.model.patches import PatchError, PatchOperation, apply_patch, make_remove_operation, parse_json_pointer
from unpend.model.server_fields import list_server_fields
from unpend.view import ClusterView

_CLAIM = "PersistentVolumeClaim"
_POLICY_SWITCHES = ("MutatingAdmissionPolicyBinding", "Policy")
_MARKING_VERBS: dict[tuple[str, ...], str] = {("metadata", "labels"): "label", ("metadata", "annotations"): "annotate"}
# unpend does not read an affinity term's merged label keys, so no patch can name them. kubectl prints them this deep.
_DROP_AFFINITY_KEYS = shlex.join(["sed", r'/^ \{24,\}"m[a-z]*LabelKeys": \[$/,/\],$/d'])


def build_kubectl_commands(changes: Sequence[Change], view: ClusterView, access: ConnectionFlags) -> list[str]:
    """In order, one line for each change. An `assume` has none."""
    return [_command(change, view, access) for change in changes if change.action != "assume"]


def format_kubectl_command(view: ClusterView, access: ConnectionFlags, namespace: str | None, *arguments: str) -> str:
    """A command for the cluster that was read, as the user who read it."""
    flags = [
        ("--kubeconfig", access.kubeconfig),
        ("--context", view.origin.context or access.context),
        ("--as", access.impersonate),
        *(("--as-group", group) for group in access.impersonate_groups),
        ("-n", namespace),
    ]
    return shlex.join(["kubectl", *(word for flag, value in flags if value for word in (flag, value)), *arguments])


def find_live_object(cluster: Cluster, target: Reference) -> ApiObject | None:
    kind = REQUIRED_KINDS.get(target.kind)
    return cluster.get(kind.type, target.name, target.namespace or "") if kind else None


def _command(change: Change, view: ClusterView, access: ConnectionFlags) -> str:
    target = change.object
    # With its kind in front, no name can be taken for a flag.
    named = f"{target.kind.lower()}/{target.name}"

    def run(*arguments: str) -> str:
        return format_kubectl_command(view, access, target.namespace, *arguments)

    match change.action:
        case "patch":
            return run(*_patching(named, change.patch or []))
        case "create":
            # A pod that is made before the policy has been loaded would pass unchanged.
            pause = " && sleep 5" if target.kind in _POLICY_SWITCHES else ""
            return f"{_printing(change.manifest)} | {run('create', '-f', '-')}{pause}"
        case "evict":
            where = {"name": target.name, "namespace": target.namespace}
            eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": where}
            url = f"/api/v1/namespaces/{quote(target.namespace or '', '')}/pods/{quote(target.name, '')}/eviction"
            return f"{_printing(eviction)} | {run('create', '--raw', url, '-f', '-')}"
        case "delete":
            still_unbound = run("wait", named, "--for=jsonpath={.status.phase}=Pending", "--timeout=0")
            return (f"{still_unbound} && " if target.kind == _CLAIM else "") + run(
                "delete", named, "--ignore-not-found"
            )
        case "recreate":
            # A new file each time: a second paste after a failure must not empty the only copy.
            file = re.sub(r"[^\w.-]", "_", f"{target.kind.lower()}-{target.name}", flags=re.ASCII)[:200]
            save = f'saved=$(mktemp ./{file}.json.XXXXXX) && {run("get", named, "-o", "json")} > "$saved"'
            cascade = ["--cascade=orphan"] if target.kind == "StatefulSet" else []
            stages = [*_rewriting(change, view.cluster), run("replace", "--force", *cascade, "-f", "-")]
            return f"{save} && {' | '.join(stages)}"
    return run("rollout", "restart", named)


def _patching(named: str, patch: Sequence[PatchOperation]) -> tuple[str, ...]:
    """The familiar verb, where there is one."""
    if len(patch) == 1 and patch[0]["op"] != "test":
        path, value = parse_json_pointer(patch[0]["path"]), patch[0].get("value")
        if path == ("spec", "unschedulable") and not value:
            return ("uncordon", named)
        marks = {path[2]: value} if len(path) == 3 else value if patch[0]["op"] == "add" else None
        if (verb := _MARKING_VERBS.get(path[:2])) and marks and None not in marks.values():
            return (verb, "--overwrite", named, "--", *(f"{key}={text}" for key, text in marks.items()))
    return ("patch", named, "--type=json", "-p", _json(patch))


def _rewriting(change: Change, cluster: Cluster) -> list[str]:
    """The stages of a pipeline that turns the saved object into its new manifest."""
    kind, patch = change.object.kind, list(change.patch or ())
    document: dict[str, Any] = {"kind": kind}
    if live := find_live_object(cluster, change.object):
        with suppress(PatchError):
            document = to_document(live)
            document = apply_patch(document, patch)
    if kind == _CLAIM:
        patch.insert(0, {"op": "test", "path": "/status/phase", "value": "Pending"})
    # Unlike `remove`, a null in a merge patch does not mind that the field is absent.
    nulls: dict[Any, Any] = {}
    for path in list_server_fields(document):
        if any(isinstance(step, int) for step in path):
            patch.append(make_remove_operation(path))
            continue
        parent = nulls
        for step in path[:-1]:
            parent = parent.setdefault(step, {})
        parent[path[-1]] = None
    local = "kubectl patch --local -o json"
    return [
        f'{local} -f "$saved" --type=json -p {shlex.quote(_json(patch))}',
        f"{local} -f - --type=merge -p {shlex.quote(_json(nulls))}",
        *([_DROP_AFFINITY_KEYS] if kind == "Pod" else []),
    ]


def _printing(document: object) -> str:
    return shlex.join(["printf", "%s", _json(document)])


def _json(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))
