"""Turns a fix into what the chart should render, and what it does render into changes that can be simulated."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from unpend.cluster.cluster import Cluster
from unpend.cluster.references import find_object
from unpend.delivery.helm.documents import find_drifted_fields, merge_three_way, name_field, undo_random_changes
from unpend.delivery.kubectl.command_lines import find_patched_object
from unpend.fixes.proposal import Proposal
from unpend.model.documents import to_document
from unpend.model.fixes import Change, Reference, reference_to
from unpend.model.kinds import REQUIRED_KINDS
from unpend.model.meta import ApiObject
from unpend.model.patches import apply_patch, compute_patch
from unpend.sources.helm.comparison import ObjectDocument
from unpend.sources.helm.manifests import RenderedObjectKey, RenderedObjects, list_hook_events
from unpend.sources.helm.renderer import ChartRenderer
from unpend.sources.helm.values import HelmValues, with_value_at
from unpend.text.secrets import find_secrets, is_plain_setting, walk_scalars


def list_chart_changes(proposal: Proposal, renderer: ChartRenderer, cluster: Cluster) -> list[Change]:
    """Those of the fix's changes that patch an object of the chart."""
    return [
        change
        for change in proposal.changes
        if renderer.key_of(change.object) in renderer.baseline and find_patched_object(cluster, change)
    ]


def split_around(changes: Sequence[Change], chart_changes: Sequence[Change]) -> tuple[list[Change], list[Change]]:
    """The other changes of a fix: those to make before the upgrade, and those to make after it."""
    first = changes.index(chart_changes[0])
    return list(changes[:first]), [change for change in changes[first:] if change not in chart_changes]


def build_desired_objects(chart_changes: list[Change], renderer: ChartRenderer, cluster: Cluster) -> RenderedObjects:
    """The changed objects, as the chart should render them."""
    desired: RenderedObjects = {}
    patched: dict[Reference, ObjectDocument] = {}
    for change in chart_changes:
        if live := find_object(cluster, change.object):
            key, unchanged = renderer.key_of(change.object), to_document(live)
            patched[change.object] = apply_patch(patched.get(change.object, unchanged), change.patch or ())
            desired[key] = merge_three_way(unchanged, patched[change.object], renderer.baseline[key])
    return desired


class PlannedUpgrade(NamedTuple):
    """The objects that an upgrade applies, and what it does with those that are there."""

    rendering: RenderedObjects
    # What the last revision applied, where that is known. Helm removes a field that only this has.
    installed: RenderedObjects
    # Whether it also resets the fields in which a live object differs from the chart.
    overwrites_drift: bool


def passes_upgrade_simulation(
    proposal: Proposal, renderer: ChartRenderer, cluster: Cluster, planned: PlannedUpgrade
) -> bool:
    """Simulates the fix with all that the upgrade does, in place of its changes to the chart."""
    chart_changes = list_chart_changes(proposal, renderer, cluster)
    recreated = {change.object for change in chart_changes if change.action == "recreate"}
    changed = {change.object for change in chart_changes}
    upgrade = []
    live_objects = dict(list_live_objects(renderer.baseline, cluster))
    # Of the custom resources, the simulation knows only the one that the fix is for.
    live_objects |= {renderer.key_of(target): live for target in changed if (live := find_object(cluster, target))}
    for key, live in live_objects.items():
        target = reference_to(live)
        # Helm patches no hook. What is left of an earlier run bears on nothing, unless the fix is for it.
        if list_hook_events(renderer.baseline[key]) and target not in changed:
            continue
        if key not in planned.rendering:
            upgrade.append(Change("delete", target))
            continue
        document = to_document(live)
        upgraded = _predict_upgraded_object(renderer, key, planned, document)
        if patch := list(compute_patch(document, upgraded)):
            upgrade.append(Change("recreate" if target in recreated else "patch", target, patch))
    before, after = split_around(proposal.changes, chart_changes)
    return proposal.passes_simulation([*before, *upgrade, *after])


def _predict_upgraded_object(
    renderer: ChartRenderer, key: RenderedObjectKey, planned: PlannedUpgrade, live: ObjectDocument
) -> ObjectDocument:
    baseline = renderer.baseline[key]
    installed, rendered = planned.installed.get(key, baseline), planned.rendering[key]
    if not installed == rendered == baseline:
        second_baseline = renderer.second_baseline.get(key, baseline)
        installed = undo_random_changes(installed, baseline, second_baseline)
        rendered = undo_random_changes(rendered, baseline, second_baseline)
    upgraded: ObjectDocument = merge_three_way(installed, rendered, live)
    if planned.overwrites_drift:
        for path, value in find_drifted_fields(rendered, upgraded):
            upgraded = with_value_at(upgraded, path, value)
    return upgraded


def shows_secret(values: HelmValues, rendering: RenderedObjects, keys: Iterable[RenderedObjectKey]) -> bool:
    """Whether the values repeat a secret of these objects, as a list of variables does that must be given whole."""
    printed = {scalar for _, scalar in walk_scalars(values) if scalar != ""}
    return any(
        secret in printed and not is_plain_setting(rendering[key], path)
        for key in keys
        for path, secret in find_secrets(rendering[key])
    )


def describe_release_drift(renderer: ChartRenderer, cluster: Cluster) -> list[str]:
    """Names the fields in which what runs is not what the chart and values render, unless they are random."""
    names = []
    for key, live in list_live_objects(renderer.baseline, cluster):
        if list_hook_events(renderer.baseline[key]):
            continue
        drifted = [name_field(path, key) for path, _ in find_drifted_fields(renderer.baseline[key], to_document(live))]
        if drifted:
            random_fields = {name_field(path, key) for path in renderer.find_random_paths(key)}
            names += [name for name in drifted if name not in random_fields]
    return names


def list_live_objects(rendering: RenderedObjects, cluster: Cluster) -> Iterator[tuple[RenderedObjectKey, ApiObject]]:
    """Yields those of the rendered objects that were read from the cluster, and are of a built-in kind."""
    for key in rendering:
        kind = REQUIRED_KINDS.get(key.kind)
        if kind is None:
            continue
        if live := cluster.get(kind.type, key.name, key.namespace if kind.namespaced else ""):
            yield key, live
