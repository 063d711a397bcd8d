"""Loads the chart of a fix's release, and decides whether an upgrade can make the fix."""

import re

import msgspec

from unpend.cluster.cluster import Cluster
from unpend.delivery.helm import verification
from unpend.delivery.helm.upgrade import ReleaseUpgrade
from unpend.delivery.helm.values_search import ValuesSearch
from unpend.delivery.kubectl.deliver import deliver_by_kubectl
from unpend.errors import InputError
from unpend.fixes.proposal import Proposal
from unpend.model.connection_flags import ConnectionFlags
from unpend.model.fixes import Change, reference_to
from unpend.model.meta import INSTANCE_LABEL
from unpend.sources.config_files import ConfigFiles
from unpend.sources.formats.content import make_printable
from unpend.sources.helm.capabilities import Capabilities, read_capabilities
from unpend.sources.helm.chart_folders import fetch_chart
from unpend.sources.helm.installation import HelmInstallation, blaming_chart, load_helm_installation
from unpend.sources.helm.manifests import is_upgrade_hook, list_hook_events
from unpend.sources.helm.program import UnrenderableChartError
from unpend.sources.helm.releases import ChartInput, HelmRelease, find_helm_release, read_release_metadata
from unpend.sources.helm.renderer import ChartRenderer
from unpend.sources.helm.values import ValuesOverlay
from unpend.text.english import format_list, format_quote
from unpend.view import ClusterView


def deliver_with_chart(proposal: Proposal, view: ClusterView, config_files: ConfigFiles) -> Proposal | None:
    """Delivers a fix as an upgrade of an installed release. Returns None if it changes nothing of the chart's.

    If the chart does not render the workload, the fix is given as kubectl commands, with the reason.
    """
    release = _identify_release(proposal, view.cluster, config_files.release)
    if release is None:
        return None
    loaded = view.cluster.cached(_load_installation, release, config_files, view.origin.live_connection)
    if isinstance(loaded, UnrenderableChartError):
        return _deliver_directly(proposal, view, format_quote(str(loaded)))
    installation, search = loaded
    renderer, subject = installation.renderer, proposal.configured_object
    if read_release_metadata(subject) and renderer.key_of(reference_to(subject)) not in renderer.baseline:
        missing = format_quote(f"chart {renderer.chart.name} does not render {subject.kind} {subject.name}")
        advice = "Check that it is the release's chart, and that its values are given (--values, --release)"
        return _deliver_directly(proposal, view, f"{missing}. {advice}")
    chart_changes = verification.list_chart_changes(proposal, renderer, view.cluster)
    if not chart_changes:
        return None
    for key in (renderer.key_of(change.object) for change in chart_changes):
        events = list_hook_events(renderer.baseline[key])
        if events and not is_upgrade_hook(renderer.baseline[key]):
            reason = f"{key} is a {format_list(events)} hook, which no upgrade makes again"
            return _deliver_directly(proposal, view, reason)
    return ReleaseUpgrade(installation, search, view, chart_changes).deliver(proposal)


def find_values_for_fix(proposal: Proposal, view: ClusterView, chart_input: ChartInput) -> ValuesOverlay | None:
    """Finds the overlay that makes the fix, proven by rendering and simulation, where all values are known.

    Raises UnrenderableChartError.
    """
    cluster = view.cluster
    search = _find_search(view, chart_input)
    renderer = search.renderer
    chart_changes = verification.list_chart_changes(proposal, renderer, cluster)
    desired = verification.build_desired_objects(chart_changes, renderer, cluster)
    overlay = search.find_values(desired)
    if not overlay:
        return None
    rendering = renderer.render(overlay)
    if verification.shows_secret(overlay, rendering, desired):
        return None
    planned = verification.PlannedUpgrade(rendering, installed={}, overwrites_drift=True)
    if not verification.passes_upgrade_simulation(proposal, renderer, cluster, planned):
        return None
    return renderer.build_overlay(overlay)


def list_changes_outside_chart(proposal: Proposal, view: ClusterView, chart_input: ChartInput) -> list[Change]:
    """What the values of `find_values_for_fix` leave to be done, such as raising a quota."""
    chart_changes = verification.list_chart_changes(proposal, _find_search(view, chart_input).renderer, view.cluster)
    return [change for change in proposal.changes if change not in chart_changes]


def _find_search(view: ClusterView, chart_input: ChartInput) -> ValuesSearch:
    chart, version, release, values = chart_input
    capabilities = view.cluster.cached(read_capabilities, view.origin.live_connection)
    # The values are encoded because a key of the cache must be hashable.
    return view.cluster.cached(_start_search, chart, version, release, msgspec.json.encode(values), capabilities)


def _deliver_directly(proposal: Proposal, view: ClusterView, reason: str) -> Proposal:
    return deliver_by_kubectl(proposal.with_side_effects(f"No Helm values are given: {reason}."), view)


def _identify_release(proposal: Proposal, cluster: Cluster, given_name: str | None) -> HelmRelease | None:
    """Returns None if nothing names a release, or if the object belongs to another than --release names."""
    subject = proposal.configured_object
    if owner := find_helm_release(cluster, subject):
        if given_name and given_name != owner.name:
            return None
        release = HelmRelease(owner.name, owner.namespace)
    elif name := given_name or subject.metadata.labels.get(INSTANCE_LABEL):
        release = HelmRelease(name, subject.namespace)
    else:
        return None
    if not re.fullmatch(r"[a-z0-9][-a-z0-9.]*", release.name):
        raise InputError(f"{make_printable(release.name)} is not a name that a Helm release can have")
    return release


def _load_installation(
    cluster: Cluster, release: HelmRelease, config_files: ConfigFiles, live_connection: ConnectionFlags | None
) -> tuple[HelmInstallation, ValuesSearch] | UnrenderableChartError:
    """The error is returned, so that it is cached too."""
    try:
        installation = load_helm_installation(release, cluster, config_files, live_connection)
    except UnrenderableChartError as error:
        return error
    return installation, ValuesSearch(installation.renderer)


def _start_search(
    _cluster: Cluster,
    chart: str,
    version: str | None,
    release: HelmRelease,
    encoded_values: bytes,
    capabilities: Capabilities,
) -> ValuesSearch:
    location = fetch_chart(chart, version)
    with blaming_chart(location):
        return ValuesSearch(ChartRenderer(location, release, msgspec.json.decode(encoded_values), capabilities))
