"""Delivers a fix of what Helm installed. It imports little, and runs helm only for a chart or a rollback."""

import shlex
from dataclasses import replace

from unpend.delivery.kubectl.command_lines import build_kubectl_commands, find_patched_object
from unpend.delivery.kubectl.deliver import deliver_by_kubectl, with_manager_warnings
from unpend.fixes.proposal import Proposal
from unpend.model.fixes import Change, Delivery
from unpend.model.meta import ApiObject
from unpend.sources.config_files import ConfigFiles
from unpend.sources.helm.releases import HelmRelease, find_helm_release, read_release_metadata
from unpend.text.shell import chain_commands
from unpend.view import ClusterView, Origin

# The flags that change who asks, or what is simulated. The suggested command repeats those that were given.
_REPEATED_FLAGS = (
    "--as",
    "--as-group",
    "--pools",
    "--module-version",
    "--kube-version",
    "--scheduler-config",
    "--profile",
    "--ignore",
)


def deliver_by_helm(proposal: Proposal, view: ClusterView, config_files: ConfigFiles) -> Proposal:
    """A fix that leaves the release alone is given as kubectl commands."""
    release = find_helm_release(view.cluster, proposal.configured_object)
    if release and not any(_patches_release(change, release, view) for change in proposal.changes):
        release = None
    if release and proposal.to_revision is not None:
        return _deliver_rollback(proposal, release, view, config_files)
    if delivered := _deliver_with_named_chart(proposal, view, config_files):
        return delivered
    if release:
        return _deliver_without_chart(proposal, release, view, config_files)
    return deliver_by_kubectl(proposal, view)


def _deliver_with_named_chart(proposal: Proposal, view: ClusterView, config_files: ConfigFiles) -> Proposal | None:
    if not (config_files.chart or (config_files.release and view.origin.is_live)):
        return None
    from unpend.delivery.helm.with_chart import deliver_with_chart

    return deliver_with_chart(proposal, view, config_files)


def _deliver_rollback(
    proposal: Proposal, release: HelmRelease, view: ClusterView, config_files: ConfigFiles
) -> Proposal:
    """Prefers `helm rollback`, unless a values file is named: an edit of that outlasts the next upgrade."""
    from unpend.delivery.helm.rollback import deliver_helm_rollback

    rollback = deliver_helm_rollback(proposal, release, view)
    if rollback and rollback.delivery.kind == "helm" and not config_files.values:
        return rollback
    upgrade = _deliver_with_named_chart(proposal, view, config_files)
    if upgrade and upgrade.delivery.values is not None:
        return upgrade
    if rollback:
        return rollback
    history = ["helm", "history", release.name, *release.build_connection_flags(view.origin.connection)]
    lead_in = (
        f"{release} owns it, and numbers its revisions on its own. Which of them holds that template is not known. "
        "Find it here, and give its number to helm rollback, which takes the whole release back:"
    )
    return _with_direct_commands(proposal, release, view, shlex.join(history), lead_in)


def _deliver_without_chart(
    proposal: Proposal, release: HelmRelease, view: ClusterView, config_files: ConfigFiles
) -> Proposal:
    """Guesses no key, but gives the command that finds it."""
    owner = str(release)
    if release.chart:
        owner += f" (chart {release.chart} {release.version})"
    command = _format_fix_command(proposal.subject, release, view.origin, config_files)
    lead_in = f"{owner} owns it. To find the value that sets this, name the chart as you do for helm:"
    proposal = _with_direct_commands(proposal, release, view, command, lead_in)
    if config_files.release not in (None, release.name):
        return proposal.with_side_effects(f"--release names {config_files.release}, but this belongs to {release}.")
    if (config_files.values or config_files.version) and not config_files.chart:
        return proposal.with_side_effects("--values and --version were not used, since no --chart was given.")
    return proposal


def _with_direct_commands(
    proposal: Proposal, release: HelmRelease, view: ClusterView, command: str, lead_in: str
) -> Proposal:
    """Delivers a command that only leads on, with kubectl commands for those who cannot wait."""
    proposal = replace(proposal, delivery=Delivery("helm", [command]), lead_in=lead_in, reconciler=str(release))
    direct_commands = chain_commands(build_kubectl_commands(proposal.changes, view, proposal.to_revision))
    proposal = proposal.with_extra_block("Or change it directly:", direct_commands)
    return with_manager_warnings(proposal, view, proposal.changes)


def _format_fix_command(subject: ApiObject, release: HelmRelease, origin: Origin, config_files: ConfigFiles) -> str:
    """The `unpend fix` that finds the value, with words in capitals for what the user must fill in."""
    words = ["unpend", "fix", f"{subject.kind.lower()}/{subject.name}", "--chart", "CHART", "--release", release.name]
    if config_files.version:
        words += ["--version", config_files.version]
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
