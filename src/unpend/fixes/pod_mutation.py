"""A patch of one pod, made into a rule that an admission policy can apply to later pods like it."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from unpend.model.fixes import Change, Reference, compute_fix_id
from unpend.model.patches import FieldPath, PatchOperation, apply_patch, parse_json_pointer, value_at

_MAX_STEM_LENGTH = 40
# The API server works these out from the priority class.
_PRIORITY_PATHS = ("/spec/priority", "/spec/preemptionPolicy")
# The API server fills these in before a policy sees the pod.
_DEFAULTED_FIELDS = {"tolerations", "resources"}


class PodMutation(NamedTuple):
    """A pod is patched only if it is in the namespace, has the labels, and meets every condition."""

    name: str
    namespace: str
    labels: dict[str, str]
    # The value at each path; None if there must be none.
    conditions: dict[FieldPath, object]
    patch: Sequence[PatchOperation]


def build_pod_mutation(
    name: str, namespace: str, labels: dict[str, str], pod: dict[str, Any], patch: Sequence[PatchOperation]
) -> PodMutation:
    """Raises PatchError. The name gets an ending that tells one patch from another."""
    stem = re.sub(r"[^a-z0-9]+", "-", name.lower())[:_MAX_STEM_LENGTH].strip("-")
    digest = compute_fix_id([Change("patch", Reference("v1", "Pod", namespace, name), list(patch))])
    conditions = _find_preconditions(pod, patch)
    return PodMutation(f"unpend-{stem}-{digest}", namespace, labels, conditions, list(_adapt_to_admission(patch)))


def _find_preconditions(pod: dict[str, Any], patch: Sequence[PatchOperation]) -> dict[FieldPath, object]:
    """What the patch takes for granted: which container is at an index, and each value that it overwrites."""
    conditions: dict[FieldPath, object] = {}
    patched = pod
    for operation in patch:
        path: FieldPath = ()
        for step in parse_json_pointer(operation["path"]):
            is_index = step.isdecimal() and isinstance(value_at(patched, path), list)
            path += (int(step) if is_index else step,)
            if is_index and (name := value_at(pod, (*path, "name"))):
                conditions[(*path, "name")] = name
        old_value = value_at(pod, path)
        if operation["op"] != "add":
            conditions.update(_list_leaves(old_value, path))
        elif old_value is None and _could_overwrite(path, operation["value"]):
            conditions[path] = None
        patched = apply_patch(patched, [operation])
    return conditions


def _could_overwrite(path: FieldPath, value: object) -> bool:
    """Whether adding this would replace a whole mapping or list of a later pod that has one."""
    is_member = isinstance(path[-1], str) and path[-1] != "-"
    return is_member and isinstance(value, (dict, list)) and _DEFAULTED_FIELDS.isdisjoint(path)


def _list_leaves(value: object, path: FieldPath) -> Iterator[tuple[FieldPath, object]]:
    if isinstance(value, (dict, list)):
        parts = value.items() if isinstance(value, dict) else enumerate(value)
        for step, part in parts:
            yield from _list_leaves(part, (*path, step))
    elif value not in (None, ""):
        yield path, value


def _adapt_to_admission(patch: Sequence[PatchOperation]) -> Iterator[PatchOperation]:
    """Yields the patch for a pod that has been given its default tolerations and its priority."""
    for operation in patch:
        if operation["op"] == "add" and operation["path"] == "/spec/tolerations":
            for toleration in operation["value"]:
                yield {"op": "add", "path": "/spec/tolerations/-", "value": toleration}
        elif operation["path"] not in _PRIORITY_PATHS:
            yield operation
        if operation["path"] == "/spec/priorityClassName":
            # The server works these out again after a mutation, and refuses values that are left from before.
            yield from ({"op": "remove", "path": path} for path in _PRIORITY_PATHS)
