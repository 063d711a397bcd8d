"""Turns a fix into what the chart should render, and what it does render into changes that can be simulated."""

from collections.abc import Iterator

from unpend.cluster.cluster import Cluster
from unpend.delivery.kubectl.command_lines import find_live_object
from unpend.fixes.proposal import Proposal
from unpend.model.documents import to_document
from unpend.model.fixes import Change, Reference, reference_to
from unpend.model.kinds import REQUIRED_KINDS
from unpend.model.patches import apply_patch, compute_patch
from unpend.sources.helm.comparison import ObjectDocument, find_drifted_fields, merge_three_way, undo_random_changes
from unpend.sources.helm.renderer import ChartRenderer, RenderedObjectKey, RenderedObjects
from unpend.sources.helm.values import with_value_at


def list_chart_changes(proposal: Proposal, renderer: ChartRenderer, cluster: Cluster) -> list[Change]:
    """Those of the fix's changes that are to an object of the chart."""
    return [
        change
        for change in proposal.fix.changes
        if change.patch
        and renderer.key_of(change.object) in renderer.baseline
        and find_live_object(cluster, change.object)
    ]


def build_desired_objects(
    changes: list[Change], renderer: ChartRenderer, cluster: Cluster
) -> dict[RenderedObjectKey, ObjectDocument]:
    found: dict[RenderedObjectKey, ObjectDocument] = {}
    patched: dict[Reference, ObjectDocument] = {}
    for change in changes:
        if live := find_live_object(cluster, change.object):
            target, before = renderer.key_of(change.object), to_document(live)
            patched[change.object] = apply_patch(patched.get(change.object, before), change.patch or ())
            found[target] = merge_three_way(before, patched[change.object], renderer.baseline[target])
    return found


def passes_upgrade_simulation(
    proposal: Proposal, renderer: ChartRenderer, cluster: Cluster, rendering: RenderedObjects, *, drift: bool
) -> bool:
    """With `drift`, the upgrade is taken to overwrite what the live objects have otherwise than the chart."""
    ours = list_chart_changes(proposal, renderer, cluster)
    recreated = {change.object for change in ours if change.action == "recreate"}
    upgrade = []
    for identity, target, live in _live(renderer, cluster):
        base, new = renderer.baseline[identity], rendering.get(identity)
        if new is None:
            upgrade.append(Change("delete", target))
            continue
        if new != base:
            new = undo_random_changes(new, base, renderer.second_baseline.get(identity, base))
        after = merge_three_way(base, new, live)
        for path, value in find_drifted_fields(new, after) if drift else ():
            after = with_value_at(after, path, value)
        if patch := list(compute_patch(live, after)):
            upgrade.append(Change("recreate" if target in recreated else "patch", target, patch))
    changes = proposal.fix.changes
    first = changes.index(ours[0])
    return proposal.passes_simulation(
        [*changes[:first], *upgrade, *(one for one in changes[first:] if one not in ours)]
    )


def describe_release_drift(renderer: ChartRenderer, cluster: Cluster) -> list[str]:
    """The fields in which what runs is not what the chart and values render."""
    return [
        f"{path[-1]} of {identity}"
        for identity, _, live in _live(renderer, cluster)
        for path, _ in find_drifted_fields(renderer.baseline[identity], live)
    ]


def _live(renderer: ChartRenderer, cluster: Cluster) -> Iterator[tuple[RenderedObjectKey, Reference, ObjectDocument]]:
    for identity in renderer.baseline:
        kind = REQUIRED_KINDS.get(identity.kind)
        if kind and (live := cluster.get(kind.type, identity.name, identity.namespace if kind.namespaced else "")):
            yield identity, reference_to(live), to_document(live)
