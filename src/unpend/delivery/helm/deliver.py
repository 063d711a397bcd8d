"""Delivers fixes to objects that Helm installed. Without a chart it runs nothing, and imports little."""

import shlex
from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from unpend.delivery.config_files import ConfigFiles
from unpend.delivery.kubectl import command_lines
from unpend.delivery.kubectl.deliver import deliver_by_kubectl, with_manager_warnings, with_side_effects
from unpend.fixes.proposal import Proposal
from unpend.model.connection_flags import ConnectionFlags
from unpend.model.fixes import Change, Delivery
from unpend.sources.helm.releases import HelmRelease, find_helm_release, read_release_metadata
from unpend.sources.helm.values import ValuesOverlay
from unpend.view import ClusterView

__all__ = ["HelmRelease", "deliver_by_helm", "find_helm_release", "find_values_for_fix"]


def deliver_by_helm(
    proposals: Sequence[Proposal], view: ClusterView, places: ConfigFiles, access: ConnectionFlags
) -> list[Proposal]:
    """The fixes of one workload. Those that leave the release alone are given as kubectl commands."""
    if proposals and (places.chart or (places.release and view.origin.is_live)):
        from unpend.delivery.helm.with_chart import deliver_with_chart

        traced = deliver_with_chart(proposals, view, places, access)
    else:
        traced = [None] * len(proposals)
    return [one or _untraced(proposal, view, places, access) for proposal, one in zip(proposals, traced, strict=True)]


def find_values_for_fix(  # noqa: PLR0913, PLR0917
    proposal: Proposal,
    chart: str,
    version: str | None,
    release_name: str,
    namespace: str,
    values: dict[str, Any],
    view: ClusterView,
) -> ValuesOverlay | None:
    """The proven overlay for these values, or None if no value makes the fix."""
    from unpend.delivery.helm.with_chart import find_proven_overlay

    return find_proven_overlay(proposal, view, (chart, version), HelmRelease(release_name, namespace), values)


def _untraced(proposal: Proposal, view: ClusterView, places: ConfigFiles, access: ConnectionFlags) -> Proposal:
    changes = proposal.fix.changes
    release = find_helm_release(view.cluster, proposal.subject)
    others = [change for change in changes if not (release and _patches(release, change, view))]
    if not release or len(others) == len(changes):
        return deliver_by_kubectl(proposal, view, access)
    subject = proposal.subject
    files = places.values or (() if view.origin.is_live else ("VALUES.yaml",))
    source = [
        *(() if view.origin.is_live else ("--from", "DUMP")),
        *(word for file in files for word in ("--values", file)),
    ]
    flags = [("--kubeconfig", access.kubeconfig), ("--context", view.origin.context if view.origin.is_live else None)]
    where = [word for flag, value in [*flags, ("-n", subject.namespace)] if value for word in (flag, value)]
    command = ["unpend", "fix", f"{subject.kind.lower()}/{subject.name}", "--chart", "CHART", "--release", release.name]
    chart = f" (chart {' '.join(filter(None, release[2:]))})" if release.chart else ""
    direct = "\n".join(command_lines.build_kubectl_commands(changes, view, access))
    proposal = replace(
        proposal,
        fix=replace(proposal.fix, delivery=Delivery("helm", [shlex.join([*command, *source, *where])])),
        lead_in=f"{release}{chart} owns it. To find the value that sets this, name the chart as you do for helm:",
        reconciler=str(release),
        extra_blocks=(*proposal.extra_blocks, ("Or change it directly, which the next helm upgrade may undo:", direct)),
    )
    if places.release not in (None, release.name):
        proposal = with_side_effects(proposal, f"--release names {places.release}, but this belongs to {release}.")
    elif (places.values or places.version) and not places.chart:
        proposal = with_side_effects(proposal, "--values and --version were not used, since no --chart was given.")
    return with_manager_warnings(proposal, view, others)


def _patches(release: HelmRelease, change: Change, view: ClusterView) -> bool:
    live = command_lines.find_live_object(view.cluster, change.object) if change.patch else None
    return live is not None and (read_release_metadata(live) or ())[:2] == release[:2]
