"""Writes the commands that upgrade a release, for a POSIX shell."""

import re
import shlex

from unpend.delivery.kubectl.command_lines import (
    build_kubectl_commands,
    format_kubectl,
    list_cascade_flags,
    to_kubectl_name,
)
from unpend.model.connection_flags import ConnectionFlags
from unpend.model.fixes import Change
from unpend.model.patches import FieldPath, parse_json_pointer, value_at
from unpend.sources.helm.chart_folders import is_local_chart
from unpend.sources.helm.installation import HelmInstallation
from unpend.sources.helm.program import quote_chart_reference
from unpend.sources.helm.values import (
    HelmValues,
    ValuesOverlay,
    build_set_flags,
    list_assignments,
    list_null_keys,
    walk_nested,
)
from unpend.view import ClusterView


def build_upgrade_command(
    installation: HelmInstallation, overlay: ValuesOverlay, connection: ConnectionFlags, prefix: str = "helm upgrade"
) -> str:
    """The command keeps the chart's version and all other values, and works whether or not a values file was edited."""
    renderer, chart_reference = installation.renderer, installation.chart_reference
    can_reuse_values = _can_reuse_values(installation, overlay)
    flags = []
    if not (chart_reference and is_local_chart(chart_reference)):
        flags += ["--version", renderer.chart.version]
    flags += ["--reuse-values"] if can_reuse_values else ["-f", "-"]
    for path in installation.values_files.paths:
        if path != "-":
            flags += ["-f", _quote_as_csv_field(path)]
    flags += build_set_flags(_list_flag_assignments(renderer.user_values, overlay))

    name = shlex.quote(renderer.release.name)
    connection_flags = shlex.join(renderer.release.build_connection_flags(connection))
    command = f"{prefix} {name} {quote_chart_reference(chart_reference)} {connection_flags} {shlex.join(flags)}"
    if can_reuse_values:
        return command
    return f'(values=$(helm get values {name} {connection_flags} -o json) && printf %s "$values" | {command})'


def _can_reuse_values(installation: HelmInstallation, overlay: ValuesOverlay) -> bool:
    """--reuse-values keeps the old chart's defaults, and mistakes the nulls that remove a default."""
    renderer = installation.renderer
    if list_null_keys(overlay.values) or any(map(renderer.has_default, list_null_keys(renderer.user_values))):
        return False
    return installation.installed_version in (None, renderer.chart.version)


def _list_flag_assignments(user_values: HelmValues, overlay: ValuesOverlay) -> list[tuple[FieldPath, object]]:
    """No flag deletes a key, but --set-json replaces a whole mapping, so the mapping is set without that key."""
    new_values = overlay.apply_to(user_values)
    replaced_mappings = {key[:-1]: value_at(new_values, key[:-1]) for key in overlay.deleted_keys}
    others = [(key, value) for key, value in list_assignments(overlay.values) if key[:-1] not in replaced_mappings]
    return [*others, *replaced_mappings.items()]


def _quote_as_csv_field(path: str) -> str:
    """Helm reads -f as a line of CSV."""
    if not re.search(r'[,"\n]', path):
        return path
    escaped = path.replace('"', '""')
    return f'"{escaped}"'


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
