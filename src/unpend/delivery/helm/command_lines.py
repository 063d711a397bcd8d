"""Writes each `helm upgrade` that unpend prints, for a POSIX shell.

It never uses `--reuse-values`. That flag starts from the last revision that was deployed, so it takes back all that a
failed upgrade set. It also keeps the old chart's defaults, so it ignores an edit of the chart's `values.yaml`.
"""

import re
import shlex
from collections.abc import Sequence
from typing import NamedTuple

from unpend.model.connection_flags import ConnectionFlags
from unpend.model.patches import FieldPath, value_at
from unpend.sources.helm.program import is_local_chart, quote_chart_reference
from unpend.sources.helm.releases import HelmRelease
from unpend.sources.helm.values import HelmValues, ValuesOverlay, build_set_flags, list_assignments

FORCE_CONFLICTS = "--force-conflicts"
_UNKNOWN_VERSION = '"${VERSION:?set it to the installed version}"'
_PRINT_VALUES = 'printf %s "$values"'


class HelmUpgrade(NamedTuple):
    """What an upgrade is to change. Where the chart or its version is not known, the command asks for a variable."""

    release: HelmRelease
    chart: str | None
    # Ignored for a local chart.
    version: str | None
    overlay: ValuesOverlay
    # What is known of the values that the release has. It must hold each mapping from which a key is deleted.
    user_values: HelmValues
    values_paths: Sequence[str] = ()
    keeps_values: bool = True
    forces_conflicts: bool = False
    # Shell text, which may bring in a post-renderer.
    program: str = "helm upgrade"
    # The keys of the kept values whose numbers must become strings.
    quoted_keys: Sequence[str] = ()
    # Commands that clear the way, such as a deletion. They run only if a dry run of the upgrade passes.
    preparations: Sequence[str] = ()


def format_upgrade(upgrade: HelmUpgrade, connection: ConnectionFlags) -> str:
    """The command keeps the last revision's values, and works whether or not a values file was edited."""
    name = shlex.quote(upgrade.release.name)
    connection_flags = shlex.join(upgrade.release.build_connection_flags(connection))
    words = [upgrade.program, name, quote_chart_reference(upgrade.chart), connection_flags]
    if not (upgrade.chart and is_local_chart(upgrade.chart)):
        words += ["--version", shlex.quote(upgrade.version) if upgrade.version else _UNKNOWN_VERSION]
    command = " ".join([*words, shlex.join(_list_flags(upgrade))])
    if not upgrade.keeps_values:
        return command
    # In a plain pipe, a failed `helm get` would give the upgrade no values, and so reset them all. The variable ends
    # with the subshell, and printf is built in, so the values are in no file and in no list of processes.
    steps = [f"values=$(helm get values {name} {connection_flags} -o json)"]
    if upgrade.quoted_keys:
        from unpend.sources.helm.large_numbers import format_quoting_command

        steps.append(f"values=$({_PRINT_VALUES} | {format_quoting_command(upgrade.quoted_keys)})")
    command = f"{_PRINT_VALUES} | {command}"
    if not upgrade.preparations:
        return f"({' && '.join([*steps, command])})"
    # A dry run prints the release's Secrets.
    steps += ["upgrade --dry-run=server >/dev/null", *upgrade.preparations, "upgrade"]
    return f'(upgrade() {{ {command} "$@"; }}; {" && ".join(steps)})'


def _list_flags(upgrade: HelmUpgrade) -> list[str]:
    flags = [FORCE_CONFLICTS] if upgrade.forces_conflicts else []
    # An upgrade that ends up with no values at all would otherwise take those of the last deployed revision.
    flags.append("--reset-values")
    if upgrade.keeps_values:
        flags += ["-f", "-"]
    for path in upgrade.values_paths:
        if path != "-":
            flags += ["-f", _quote_as_csv_field(path)]
    return [*flags, *build_set_flags(_list_flag_assignments(upgrade.user_values, upgrade.overlay))]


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
