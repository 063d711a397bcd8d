"""Writes the commands for a fix that was stopped. Each is right whether or not an unanswered write arrived."""

import shlex
from collections.abc import Sequence

from unpend.delivery.kubectl.command_lines import format_kubectl, to_kubectl_name
from unpend.model.fixes import Reference
from unpend.model.patches import PatchOperation
from unpend.view import ClusterView


def format_if_uid(view: ClusterView, target: Reference, uid: str, command: str, *, unless_terminating: bool) -> str:
    """Runs the command only while the object has this uid, and so spares a successor of the same name."""
    fields = ("uid", "deletionTimestamp") if unless_terminating else ("uid",)
    return f'{_format_read(view, target, *fields)} && if [ "$found" = {shlex.quote(uid)} ]; then {command}; fi'


def format_if_absent(view: ClusterView, target: Reference, command: str) -> str:
    return f'{_format_read(view, target, "uid")} && if [ -z "$found" ]; then {command}; fi'


def format_if_terminating(view: ClusterView, target: Reference, command: str) -> str:
    return f'{_format_read(view, target, "deletionTimestamp")} && if [ -n "$found" ]; then {command}; fi'


def make_repeatable(patch: Sequence[PatchOperation]) -> list[PatchOperation]:
    """Lets a patch from `compute_patch` apply to its own result too, where a `remove` would find nothing."""
    repeatable: list[PatchOperation] = []
    for operation in patch:
        if operation["op"] == "remove":
            repeatable.append({"op": "add", "path": operation["path"], "value": ""})
        repeatable.append(operation)
    return repeatable


def _format_read(view: ClusterView, target: Reference, *fields: str) -> str:
    """Sets `found` to these fields of the metadata, or to nothing if the object is gone. An error ends the line."""
    jsonpath = "".join(f"{{.metadata.{field}}}" for field in fields)
    arguments = ("get", to_kubectl_name(target), "--ignore-not-found", "-o", f"jsonpath={jsonpath}")
    return f"found=$({format_kubectl(view, *arguments, namespace=target.namespace)})"
