"""Writes the one line that deletes an object and creates it again with a change.

The line saves the object, makes the new manifest from it in a second file, has the server check that in a dry run,
and only then replaces the object. So whichever part fails, both versions are on disk.
"""

import re
import shlex
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from unpend.cluster.cluster import Cluster
from unpend.cluster.references import find_object
from unpend.delivery.kubectl import server_fields
from unpend.model.documents import to_document
from unpend.model.fixes import Change
from unpend.model.objects.policies import ResourceQuota
from unpend.model.patches import FieldPath, PatchError, apply_patch, value_at
from unpend.model.templates import list_container_paths
from unpend.simulation.admission.quotas import list_quotas
from unpend.text.notes import to_compact_json

# unpend does not read an affinity term's merged label keys, so no patch can name them. kubectl prints them this deep.
_DROP_AFFINITY_KEYS = shlex.join(["sed", r'/^ \{24,\}"m[a-z]*LabelKeys": \[$/,/\],$/d'])
# Passes on the errors of a dry run, but for those that the original causes by still holding its name and its quota.
_FIND_REFUSAL = "grep -Ev 'already exists|exceeded quota' | grep -E '^(Error|error|The |\\* )'"
_PATCH_LOCALLY = "kubectl patch --local -o json"
_MAX_FILE_NAME_LENGTH = 200
# A quota counts a deleted object until its controller has seen the deletion, and may refuse the new one meanwhile.
_QUOTA_DELAY_SECONDS = 5


def format_recreation(
    change: Change, cluster: Cluster, kubectl: Callable[..., str], *, name: str, cascade_flags: Sequence[str]
) -> str:
    """`kubectl` makes a whole command of its arguments, and `name` is what it calls the object."""
    target = change.object
    live = find_object(cluster, target)
    original = to_document(live) if live else {"kind": target.kind}
    stem = re.sub(r"[^\w.-]", "_", f"{target.kind.lower()}-{target.name}", flags=re.ASCII)[:_MAX_FILE_NAME_LENGTH]
    has_node = bool(value_at(original, server_fields.NODE_NAME_PATH))
    get = kubectl("get", name, "-o", "json", *(["--show-managed-fields"] if has_node else []))
    stages = _list_rewriting_stages(change, cluster, original)
    if has_node:
        stages.append(_format_unbinding())
    if target.kind == "Pod":
        stages.append(_DROP_AFFINITY_KEYS)
    commands = [
        # New files each time: a second paste after a failure must not empty the only copy.
        f"saved=$(mktemp ./{stem}.json.XXXXXX)",
        f"fixed=$(mktemp ./{stem}.fixed.XXXXXX)",
        f'{get} > "$saved"',
        f'{" | ".join(stages)} > "$fixed"',
        # The dry run always fails. Under `set -o pipefail`, that alone would pass for "no refusal was found".
        f'! ({kubectl("create", "--dry-run=server", "-f")} "$fixed" 2>&1 || true) | {_FIND_REFUSAL} >&2',
    ]
    replacing = f'{kubectl("replace", "--force", *cascade_flags, "-f")} "$fixed"'
    if _may_have_quota(cluster, target.namespace or ""):
        replacing = f'({replacing} || (sleep {_QUOTA_DELAY_SECONDS} && {kubectl("create", "-f")} "$fixed"))'
    return " && ".join([*commands, replacing])


def _may_have_quota(cluster: Cluster, namespace: str) -> bool:
    return bool(list_quotas(cluster, namespace) or cluster.why_unread(ResourceQuota, namespace))


def _list_rewriting_stages(change: Change, cluster: Cluster, original: dict[str, Any]) -> list[str]:
    """The stages of a pipeline that turns the saved object into its new manifest."""
    patch = list(change.patch or ())
    document = original
    with suppress(PatchError):
        document = apply_patch(original, patch)
    if change.object.kind == "PersistentVolumeClaim":
        patch.insert(0, {"op": "test", "path": "/status/phase", "value": "Pending"})
    paths, mount_paths = server_fields.find_server_fields(document, cluster, original)
    # Unlike `remove`, a null in a merge patch does not mind that the field is absent. It cannot reach into a list.
    in_lists = [path for path in paths if any(isinstance(step, int) for step in path)]
    removals = server_fields.make_removals(in_lists)
    nulls = _build_nulls([path for path in paths if path not in in_lists])
    stages = [
        f'{_PATCH_LOCALLY} -f "$saved" --type=json -p {_quote([*patch, *removals])}',
        f"{_PATCH_LOCALLY} -f - --type=merge -p {_quote(nulls)}",
    ]
    if mount_paths:
        unmounting = _build_unmounting(apply_patch(document, removals), mount_paths)
        stages.append(f"{_PATCH_LOCALLY} -f - --type=strategic -p {_quote(unmounting)}")
    return stages


def _build_nulls(paths: Sequence[FieldPath]) -> dict[Any, Any]:
    nulls: dict[Any, Any] = {}
    for path in paths:
        parent = nulls
        for step in path[:-1]:
            parent = parent.setdefault(step, {})
        parent[path[-1]] = None
    return nulls


def _build_unmounting(pod: dict[str, Any], mount_paths: Sequence[str]) -> dict[str, Any]:
    """A strategic merge patch, which finds a mount by its path. unpend has not read the mounts' positions."""
    mounts = [{"mountPath": path, "$patch": "delete"} for path in mount_paths]
    spec: dict[Any, Any] = {}
    for path in list_container_paths(pod):
        spec.setdefault(path[1], []).append({"name": value_at(pod, (*path, "name")), "volumeMounts": mounts})
    return {"spec": spec}


def _format_unbinding() -> str:
    """The stage that drops the pod's node, unless the saved pod shows that its author chose it."""
    is_pinned = f'grep -q {_quote(server_fields.MANAGED_NODE_NAME)} "$saved"'
    unbinding = _quote(_build_nulls([server_fields.NODE_NAME_PATH]))
    return f"if {is_pinned}; then cat; else {_PATCH_LOCALLY} -f - --type=merge -p {unbinding}; fi"


def _quote(value: object) -> str:
    return shlex.quote(to_compact_json(value))
