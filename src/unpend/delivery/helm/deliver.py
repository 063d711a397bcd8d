"""Delivers a fix of an object that Helm installed. Without a chart it runs nothing, and imports little."""

import shlex
from dataclasses import replace

from unpend.delivery.kubectl.command_lines import build_kubectl_commands, find_patched_object
from unpend.delivery.kubectl.deliver import deliver_by_kubectl, with_manager_warnings
from unpend.fixes.proposal import Proposal
from unpend.model.fixes import Change, Delivery
from unpend.model.meta import ApiObject
from unpend.sources.config_files import ConfigFiles
from unpend.sources.helm.releases import HelmRelease, find_helm_release, read_release_metadata
from unpend.view import ClusterView, Origin

# The flags that change who asks, or what is simulated. The suggested command repeats those that were given.
_REPEATED_FLAGS = frozenset(
    {"--as", "--as-group", "--pools", "--module-version", "--kube-version", "--scheduler-config", "--profile"}
)


def deliver_by_helm(proposal: Proposal, view: ClusterView, config_files: ConfigFiles) -> Proposal:
    """A fix that leaves the release alone is given as kubectl commands."""
    if config_files.chart or (config_files.release and view.origin.is_live):
        from unpend.delivery.helm.with_chart import deliver_with_chart

        if delivered := deliver_with_chart(proposal, view, config_files):
            return delivered
    release = find_helm_release(view.cluster, proposal.subject)
    if release and any(_patches_release(change, release, view) for change in proposal.changes):
        return _deliver_without_chart(proposal, release, view, config_files)
    return deliver_by_kubectl(proposal, view)


def _deliver_without_chart(
    proposal: Proposal, release: HelmRelease, view: ClusterView, config_files: ConfigFiles
) -> Proposal:
    """Guesses no key, but gives the command that finds it, and kubectl commands for those who cannot wait."""
    owner = str(release)
    if release.chart:
        owner += f" (chart {release.chart} {release.version})"
    command = _format_fix_command(proposal.subject, release, view.origin, config_files)
    proposal = replace(
        proposal,
        delivery=Delivery("helm", [command]),
        lead_in=f"{owner} owns it. To find the value that sets this, name the chart as you do for helm:",
        reconciler=str(release),
    )
    direct_commands = "\n".join(build_kubectl_commands(proposal.changes, view))
    proposal = proposal.with_extra_block(
        "Or change it directly, which the next helm upgrade may undo:", direct_commands
    )
    if config_files.release not in (None, release.name):
        proposal = proposal.with_side_effects(f"--release names {config_files.release}, but this belongs to {release}.")
    elif (config_files.values or config_files.version) and not config_files.chart:
        proposal = proposal.with_side_effects("--values and --version were not used, since no --chart was given.")
    other_changes = [change for change in proposal.changes if not _patches_release(change, release, view)]
    return with_manager_warnings(proposal, view, other_changes)


def _format_fix_command(subject: ApiObject, release: HelmRelease, origin: Origin, config_files: ConfigFiles) -> str:
    """The `unpend fix` that finds the value, with words in capitals for what the user must fill in."""
    words = ["unpend", "fix", f"{subject.kind.lower()}/{subject.name}", "--chart", "CHART", "--release", release.name]
    values_files = config_files.values
    if not origin.is_live:
        words += ["--from", "DUMP"]
        # A dump does not hold the release's values.
        values_files = values_files or ("VALUES.yaml",)
    for path in values_files:
        words += ["--values", path]
    if origin.connection.kubeconfig:
        words += ["--kubeconfig", origin.connection.kubeconfig]
    if origin.is_live and origin.context:
        words += ["--context", origin.context]
    if subject.namespace:
        words += ["-n", subject.namespace]
    for flag, value in zip(origin.flags[::2], origin.flags[1::2], strict=True):
        if flag in _REPEATED_FLAGS:
            words += [flag, value]
    return shlex.join(words)


def _patches_release(change: Change, release: HelmRelease, view: ClusterView) -> bool:
    live = find_patched_object(view.cluster, change)
    return live is not None and release.is_same_as(read_release_metadata(live))
