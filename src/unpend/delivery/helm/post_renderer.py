"""Writes a Helm post-renderer that patches the rendered objects with kustomize, for a field that no value reaches."""

import shlex
from collections.abc import Sequence
from typing import Any

from unpend.model.patches import PatchOperation, compute_patch, parse_json_pointer, to_json_pointer, value_at
from unpend.sources.helm.comparison import ObjectDocument
from unpend.sources.helm.manifests import RenderedObjects
from unpend.text.notes import to_compact_json

_PLUGIN_NAME = "unpend-kustomize"
_PLUGIN_MANIFEST = {
    "apiVersion": "v1",
    "type": "postrenderer/v1",
    "name": _PLUGIN_NAME,
    "version": "1.0.0",
    "runtime": "subprocess",
    "runtimeConfig": {"platformCommand": [{"command": "sh", "args": ["${HELM_PLUGIN_DIR}/render.sh"]}]},
}
_PRINT_LINES = r"printf '%s\n'"


def build_kustomization(baseline: RenderedObjects, desired_objects: RenderedObjects) -> dict[str, Any]:
    """A kustomization that turns what the chart renders into the desired objects."""
    patches = [
        {
            "target": {"kind": key.kind, "name": key.name},
            "patch": to_compact_json(_build_guarded_patch(baseline[key], desired)),
        }
        for key, desired in desired_objects.items()
    ]
    return {"resources": ["rendered.yaml"], "patches": patches}


def build_commands(folder: str, kustomization: dict[str, Any], helm_version: tuple[int, int]) -> tuple[list[str], str]:
    """Returns the commands that write the post-renderer, and the start of an upgrade that uses it."""
    plugin_folder = f"{folder}/{_PLUGIN_NAME}"
    lines_by_file: dict[str, Sequence[str]] = {
        "kustomization.yaml": [to_compact_json(kustomization)],
        "render.sh": _build_script({entry["target"]["kind"] for entry in kustomization["patches"]}),
    }
    if helm_version >= (4, 0):
        # Helm 4 takes only a plugin as a post-renderer.
        lines_by_file["plugin.yaml"] = [to_compact_json(_PLUGIN_MANIFEST)]
        plugin_path = f'"$(helm env HELM_PLUGINS)":{shlex.quote(folder)}'
        upgrade_prefix = f"HELM_PLUGINS={plugin_path} helm upgrade --post-renderer {_PLUGIN_NAME}"
    else:
        script = shlex.quote(f"{plugin_folder}/render.sh")
        upgrade_prefix = f"helm upgrade --post-renderer sh --post-renderer-args {script}"
    commands = [shlex.join(["mkdir", "-p", plugin_folder])]
    for name, lines in lines_by_file.items():
        path = shlex.quote(f"{plugin_folder}/{name}")
        commands.append(f"{_PRINT_LINES} {shlex.join(lines)} > {path}")
    return commands, upgrade_prefix


def _build_script(kinds: set[str]) -> list[str]:
    """The lines of a script that gives kustomize the objects of these kinds, one by one, and passes the others on.

    Helm 4 sends hooks too. kustomize refuses one that has only a `generateName`, or the name of another object.
    """
    kind_pattern = f'"kind.?: *.?({"|".join(sorted(kinds))})"'
    return [
        "set -e",
        "work=$(mktemp -d)",
        'trap "rm -r \\"$work\\"" EXIT',
        # The folder holds the release's Secrets, and after a signal some shells run no EXIT trap.
        'trap "exit 1" HUP INT TERM',
        'cp "$(dirname "$0")/kustomization.yaml" "$work"',
        'cd "$work"',
        'awk "/^---$/ { close(part); n++; next } { part = (10000 + n) \\".part\\"; print > part }"',
        "for part in *.part; do",
        "  echo ---",
        f'  if ! grep -Eq {kind_pattern} "$part"; then cat "$part"',
        '  elif grep -q helm.sh/hook "$part" && grep -q generateName "$part"; then cat "$part"',
        '  else mv "$part" rendered.yaml; kubectl kustomize .; fi',
        "done",
    ]


def _build_guarded_patch(baseline: ObjectDocument, desired: ObjectDocument) -> list[PatchOperation]:
    """Starts with tests of names, so that it fails if a later chart orders its containers otherwise."""
    patch = list(compute_patch(baseline, desired))
    paths = [parse_json_pointer(operation["path"]) for operation in patch]
    item_paths = (path[: depth + 1] for path in paths for depth, step in enumerate(path[:-1]) if step.isdecimal())
    tests: list[PatchOperation] = []
    for item_path in dict.fromkeys(item_paths):
        name_path = (*item_path, "name")
        name = value_at(baseline, name_path)
        if name and name == value_at(desired, name_path):
            tests.append({"op": "test", "path": to_json_pointer(name_path), "value": name})
    return [*tests, *patch]
