"""Turns a fix into what the chart should render, and what it does render into changes that can be simulated."""

from collections.abc import Iterator

from unpend.delivery.helm_objects import Document, carried, drifted, steadied
from unpend.delivery.helm_renderer import Identity, Renderer, Rendering
from unpend.delivery.helm_values import with_value
from unpend.delivery.kubectl import live_object
from unpend.fixes.proposals import Proposal
from unpend.model.changes import Change, Reference, reference
from unpend.model.cluster import Cluster
from unpend.model.documents import document_of
from unpend.model.kinds import KINDS
from unpend.model.patches import applied, difference


def rendered_changes(proposal: Proposal, renderer: Renderer, cluster: Cluster) -> list[Change]:
    """Those of the fix's changes that are to an object of the chart."""
    return [
        change
        for change in proposal.fix.changes
        if change.patch and renderer.identity(change.object) in renderer.base and live_object(cluster, change.object)
    ]


def goals(changes: list[Change], renderer: Renderer, cluster: Cluster) -> dict[Identity, Document]:
    found: dict[Identity, Document] = {}
    patched: dict[Reference, Document] = {}
    for change in changes:
        if live := live_object(cluster, change.object):
            target, before = renderer.identity(change.object), document_of(live)
            patched[change.object] = applied(patched.get(change.object, before), change.patch or ())
            found[target] = carried(before, patched[change.object], renderer.base[target])
    return found


def works(proposal: Proposal, renderer: Renderer, cluster: Cluster, rendering: Rendering, *, drift: bool) -> bool:
    """With `drift`, the upgrade is taken to overwrite what the live objects have otherwise than the chart."""
    ours = rendered_changes(proposal, renderer, cluster)
    recreated = {change.object for change in ours if change.action == "recreate"}
    upgrade = []
    for identity, target, live in _live(renderer, cluster):
        base, new = renderer.base[identity], rendering.get(identity)
        if new is None:
            upgrade.append(Change("delete", target))
            continue
        if new != base:
            new = steadied(new, base, renderer.again.get(identity, base))
        after = carried(base, new, live)
        for path, value in drifted(new, after) if drift else ():
            after = with_value(after, path, value)
        if patch := list(difference(live, after)):
            upgrade.append(Change("recreate" if target in recreated else "patch", target, patch))
    changes = proposal.fix.changes
    first = changes.index(ours[0])
    return proposal.works([*changes[:first], *upgrade, *(one for one in changes[first:] if one not in ours)])


def drift(renderer: Renderer, cluster: Cluster) -> list[str]:
    """The fields in which what runs is not what the chart and values render."""
    return [
        f"{path[-1]} of {identity}"
        for identity, _, live in _live(renderer, cluster)
        for path, _ in drifted(renderer.base[identity], live)
    ]


def _live(renderer: Renderer, cluster: Cluster) -> Iterator[tuple[Identity, Reference, Document]]:
    for identity in renderer.base:
        kind = KINDS.get(identity.kind)
        if kind and (live := cluster.get(kind.type, identity.name, identity.namespace if kind.namespaced else "")):
            yield identity, reference(live), document_of(live)
