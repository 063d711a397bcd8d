"""Gathers how a release is installed: its chart, its version and its values."""

from typing import NamedTuple

from unpend.cluster.cluster import Cluster
from unpend.delivery.config_files import ConfigFiles
from unpend.delivery.helm.values_files import ValuesFiles
from unpend.errors import InputError
from unpend.model.connection_flags import ConnectionFlags
from unpend.model.kinds import REQUIRED_KINDS
from unpend.sources.formats.content import make_printable
from unpend.sources.helm import stored_release as helm_stored
from unpend.sources.helm.program import strip_url_credentials
from unpend.sources.helm.releases import HelmRelease, read_release_metadata
from unpend.sources.helm.renderer import ChartRenderer, fetch_chart, is_local_chart
from unpend.sources.helm.stored_release import StoredRelease
from unpend.sources.helm.values import merge_values, parse_values

_LABELLED = ("Deployment", "StatefulSet", "DaemonSet", "CronJob", "Job")


class HelmInstallation(NamedTuple):
    renderer: ChartRenderer
    # As the user names it; None for the chart that the cluster stores.
    chart_reference: str | None
    values_files: ValuesFiles
    # None unless the release was read from the cluster.
    stored_release: StoredRelease | None
    installed_version: str | None


def load_helm_installation(
    release: HelmRelease, cluster: Cluster, places: ConfigFiles, access: ConnectionFlags
) -> HelmInstallation:
    """The cluster is asked only if --release was given."""
    installed = helm_stored.read_stored_release(release, access) if places.release else None
    files = ValuesFiles.load(places.values)
    values = merge_values(installed.values if installed else {}, *map(parse_values, files.contents))
    kubernetes = cluster.kube_version
    if places.chart:
        name = places.chart.rstrip("/").rpartition("/")[2]
        version = places.version or (installed.version if installed else _labelled_version(release, name, cluster))
        if not (version or is_local_chart(places.chart) or name.endswith(".tgz") or ":" in name):
            named = make_printable(strip_url_credentials(places.chart))
            raise InputError(f"{named}: no such folder or archive. If it is in a repository, give --version too")
        renderer = ChartRenderer(
            fetch_chart(places.chart, None if ":" in name else version), release, values, kubernetes
        )
    else:
        folder, defaults = helm_stored.read_stored_chart(release, installed.revision if installed else 0, access)
        renderer = ChartRenderer(folder, release, values, kubernetes, defaults)
    running = installed.version if installed else _labelled_version(release, renderer.chart.name, cluster)
    return HelmInstallation(renderer, places.chart, files, installed, running)


def _labelled_version(release: HelmRelease, chart: str, cluster: Cluster) -> str | None:
    """A subchart's objects tell its own version, so the label must name this chart."""
    found = (read_release_metadata(one) for kind in _LABELLED for one in cluster.all(REQUIRED_KINDS[kind].type))
    return next((one.version for one in found if one and one[:3] == (*release[:2], chart) and one.version), None)
