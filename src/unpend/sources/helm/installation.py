"""Gathers how a release is installed: its chart, its version and its values."""

from pathlib import Path
from typing import NamedTuple

from unpend.cluster.cluster import Cluster
from unpend.errors import InputError
from unpend.model.connection_flags import ConnectionFlags
from unpend.model.objects.workloads import CronJob, DaemonSet, Deployment, Job, StatefulSet
from unpend.sources.config_files import ConfigFiles
from unpend.sources.formats.content import make_printable
from unpend.sources.helm.chart_folders import TemporaryChartFolder, fetch_chart, is_local_chart
from unpend.sources.helm.program import strip_url_credentials
from unpend.sources.helm.releases import HelmRelease, read_release_metadata
from unpend.sources.helm.renderer import ChartRenderer
from unpend.sources.helm.stored_release import StoredRelease, read_stored_chart, read_stored_release
from unpend.sources.helm.user_values import ValuesFiles
from unpend.sources.helm.values import merge_values, parse_values


class HelmInstallation(NamedTuple):
    """What is known about an installed release, with a renderer for its chart and values."""

    renderer: ChartRenderer
    # As the user names it; None for the chart that the cluster stores.
    chart_reference: str | None
    values_files: ValuesFiles
    # None unless the release was read from the cluster.
    stored_release: StoredRelease | None
    installed_version: str | None


def load_helm_installation(
    release: HelmRelease, cluster: Cluster, config_files: ConfigFiles, connection: ConnectionFlags
) -> HelmInstallation:
    """Reads the release's chart and values. It asks the cluster for them only if --release was given."""
    stored = read_stored_release(release, connection) if config_files.release else None
    values_files = ValuesFiles(config_files.values)
    values = merge_values(stored.values if stored else {}, *map(parse_values, values_files.contents))

    def find_installed_version(chart_name: str) -> str | None:
        return stored.version if stored else _find_labelled_version(release, chart_name, cluster)

    if config_files.chart:
        version = config_files.version or find_installed_version(_get_last_segment(config_files.chart))
        chart = _fetch_pinned_chart(config_files.chart, version)
        renderer = ChartRenderer(chart, release, values, cluster.kube_version)
    else:
        chart, defaults = read_stored_chart(release, stored.revision if stored else 0, connection)
        renderer = ChartRenderer(chart, release, values, cluster.kube_version, defaults)
    installed_version = find_installed_version(renderer.chart.name)
    return HelmInstallation(renderer, config_files.chart, values_files, stored, installed_version)


def _get_last_segment(chart_reference: str) -> str:
    return chart_reference.rstrip("/").rpartition("/")[2]


def _fetch_pinned_chart(reference: str, version: str | None) -> Path | TemporaryChartFolder:
    """Refuses a remote chart whose version is not known, since helm would take the newest."""
    name = _get_last_segment(reference)
    has_tag = ":" in name
    if not (version or has_tag or name.endswith(".tgz") or is_local_chart(reference)):
        shown = make_printable(strip_url_credentials(reference))
        raise InputError(f"{shown}: no such folder or archive. If it is in a repository, give --version too")
    return fetch_chart(reference, None if has_tag else version)


def _find_labelled_version(release: HelmRelease, chart_name: str, cluster: Cluster) -> str | None:
    """Finds the version in a workload's chart label. It must name this chart, as a subchart's tells its own."""
    for kind in (Deployment, StatefulSet, DaemonSet, CronJob, Job):
        for workload in cluster.all(kind):
            labelled = read_release_metadata(workload)
            if labelled and labelled.is_same_as(release) and labelled.chart == chart_name:
                return labelled.version
    return None
