"""The commands that upgrade a release, for a POSIX shell."""

import json
import re
import shlex
from collections.abc import Sequence
from typing import Any

from unpend.delivery.helm.installation import HelmInstallation
from unpend.delivery.kubectl import command_lines
from unpend.model.connection_flags import ConnectionFlags
from unpend.model.fixes import Change
from unpend.model.patches import FieldPath, compute_patch, parse_json_pointer, to_json_pointer, value_at
from unpend.sources.helm.comparison import ObjectDocument
from unpend.sources.helm.program import strip_url_credentials
from unpend.sources.helm.renderer import ChartRenderer, RenderedObjectKey, is_local_chart
from unpend.sources.helm.values import ValuesOverlay, build_set_flags, list_assignments, list_null_keys, walk_nested
from unpend.view import ClusterView

_SCRIPT = (
    "set -e",
    "work=$(mktemp -d)",
    'trap "rm -r \\"$work\\"" EXIT',
    'cp "$(dirname "$0")/kustomization.yaml" "$work"',
    'cat > "$work/rendered.yaml"',
    'kubectl kustomize "$work"',
)
_PLUGIN = "unpend-kustomize"


def build_upgrade_command(
    how: HelmInstallation, overlay: ValuesOverlay, access: ConnectionFlags, helm: str = "helm upgrade"
) -> str:
    """Keeps the chart's version and all other values, and works whether or not the values file was edited."""
    release, chart = how.renderer.release, how.renderer.chart
    where = shlex.join(release.build_connection_flags(access))
    name = shlex.quote(release.name)
    afresh = not _can_reuse(how, overlay)
    flags = [] if how.chart_reference and is_local_chart(how.chart_reference) else ["--version", chart.version]
    flags += ["-f", "-"] if afresh else ["--reuse-values"]
    flags += [word for path in how.values_files.paths if path != "-" for word in ("-f", _one_field(path))]
    flags += build_set_flags(_assignments(how.renderer, overlay))
    named = (
        shlex.quote(strip_url_credentials(how.chart_reference))
        if how.chart_reference
        else '"${CHART:?set it to the chart}"'
    )
    command = f"{helm} {name} {named} {where} {shlex.join(flags)}"
    if afresh:
        return f'(values=$(helm get values {name} {where} -o json) && printf %s "$values" | {command})'
    return command


def _can_reuse(how: HelmInstallation, overlay: ValuesOverlay) -> bool:
    """--reuse-values keeps the old chart's defaults, and mistakes the nulls that remove a default."""
    renderer = how.renderer
    removes = list_null_keys(overlay.values) or any(map(renderer.has_default, list_null_keys(renderer.user_values)))
    return not removes and how.installed_version in (None, renderer.chart.version)


def _assignments(renderer: ChartRenderer, overlay: ValuesOverlay) -> list[tuple[FieldPath, object]]:
    """No flag deletes a key, but --set-json replaces a whole mapping."""
    after = overlay.apply_to(renderer.user_values)
    whole = {key[:-1]: value_at(after, key[:-1]) for key in overlay.deleted_keys}
    single = [(key, value) for key, value in list_assignments(overlay.values) if key[:-1] not in whole]
    return [*single, *whole.items()]


def build_pre_upgrade_commands(change: Change, view: ClusterView, access: ConnectionFlags) -> list[str]:
    """What Helm cannot do by itself."""
    target = change.object
    if change.action == "recreate":
        if target.kind == "PersistentVolumeClaim":
            return command_lines.build_kubectl_commands([Change("delete", target)], view, access)
        cascade = ["--cascade=orphan"] if target.kind == "StatefulSet" else []
        named = f"{target.kind.lower()}/{target.name}"
        return [
            command_lines.format_kubectl_command(
                view, access, target.namespace, "delete", named, *cascade, "--ignore-not-found"
            )
        ]
    # Server-side apply leaves the default `rollingUpdate` in place, which the server refuses beside Recreate.
    strategy = [one for one in change.patch or () if parse_json_pointer(one["path"])[:2] == ("spec", "strategy")]
    if any(value == "Recreate" for _, value in walk_nested(strategy)):
        return command_lines.build_kubectl_commands([Change("patch", target, strategy)], view, access)
    return []


def build_post_renderer_kustomization(
    renderer: ChartRenderer, goals: dict[RenderedObjectKey, ObjectDocument]
) -> dict[str, Any]:
    return {
        "resources": ["rendered.yaml"],
        "patches": [
            {
                "target": {"kind": target.kind, "name": target.name},
                "patch": _json(_guarded(renderer.baseline[target], goal)),
            }
            for target, goal in goals.items()
        ],
    }


def build_post_renderer_commands(
    folder: str, patches: dict[str, Any], helm_version: tuple[int, int]
) -> tuple[list[str], str]:
    """The commands that write it, and the start of an upgrade that uses it. Helm 4 takes only plugins."""
    home = f"{folder}/{_PLUGIN}"
    files: dict[str, Sequence[str]] = {"kustomization.yaml": [_json(patches)], "render.sh": _SCRIPT}
    start = f"helm upgrade --post-renderer sh --post-renderer-args {shlex.quote(f'{home}/render.sh')}"
    if helm_version >= (4, 0):
        run = {"platformCommand": [{"command": "sh", "args": ["${HELM_PLUGIN_DIR}/render.sh"]}]}
        about = {"apiVersion": "v1", "type": "postrenderer/v1", "name": _PLUGIN, "version": "1.0.0"}
        files["plugin.yaml"] = [_json(about | {"runtime": "subprocess", "runtimeConfig": run})]
        plugins = f'"$(helm env HELM_PLUGINS)":{shlex.quote(folder)}'
        start = f"HELM_PLUGINS={plugins} helm upgrade --post-renderer {_PLUGIN}"
    printing = r"printf '%s\n'"
    writes = [f"{printing} {shlex.join(lines)} > {shlex.quote(f'{home}/{name}')}" for name, lines in files.items()]
    return [shlex.join(["mkdir", "-p", home]), *writes], start


def _guarded(base: ObjectDocument, goal: ObjectDocument) -> list[dict[str, Any]]:
    """A later chart may order its containers otherwise, and must then fail rather than patch another."""
    patch = list(compute_patch(base, goal))
    paths = [parse_json_pointer(operation["path"]) for operation in patch]
    items = [(*path[: end + 1], "name") for path in paths for end, step in enumerate(path[:-1]) if step.isdecimal()]
    names = {path: name for path in items if (name := value_at(base, path)) and name == value_at(goal, path)}
    return [*({"op": "test", "path": to_json_pointer(path), "value": name} for path, name in names.items()), *patch]


def _one_field(path: str) -> str:
    """Helm reads -f as a line of CSV."""
    return '"{}"'.format(path.replace('"', '""')) if re.search(r'[,"\n]', path) else path


def _json(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))
