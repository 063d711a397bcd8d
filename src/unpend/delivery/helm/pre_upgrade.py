"""Writes the kubectl commands that must come before an upgrade."""

from unpend.delivery.kubectl.command_lines import (
    build_kubectl_commands,
    format_kubectl,
    list_cascade_flags,
    to_kubectl_name,
)
from unpend.model.fixes import Change
from unpend.model.patches import parse_json_pointer
from unpend.sources.helm.values import walk_nested
from unpend.view import ClusterView


def build_pre_upgrade_commands(change: Change, view: ClusterView) -> list[str]:
    """The commands that clear the way for a change which Helm cannot make by itself."""
    target = change.object
    if change.action == "recreate":
        if target.kind == "PersistentVolumeClaim":
            return build_kubectl_commands([Change("delete", target)], view)
        arguments = ("delete", to_kubectl_name(target), *list_cascade_flags(target), "--ignore-not-found")
        return [format_kubectl(view, *arguments, namespace=target.namespace)]
    # Server-side apply leaves the default `rollingUpdate` in place, which the server refuses beside Recreate.
    patch = change.patch or []
    strategy_patch = [
        operation for operation in patch if parse_json_pointer(operation["path"])[:2] == ("spec", "strategy")
    ]
    if any(value == "Recreate" for _, value in walk_nested(strategy_patch)):
        return build_kubectl_commands([Change("patch", target, strategy_patch)], view)
    return []
