"""Gathers how a release is installed: its chart, its version and its values."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import NamedTuple

from unpend.cluster.cluster import Cluster
from unpend.errors import InputError
from unpend.model.connection_flags import ConnectionFlags
from unpend.model.objects.workloads import CronJob, DaemonSet, Deployment, Job, StatefulSet
from unpend.sources.config_files import ConfigFiles
from unpend.sources.formats.content import make_printable
from unpend.sources.helm.capabilities import read_capabilities
from unpend.sources.helm.chart import read_chart
from unpend.sources.helm.chart_folders import TemporaryChartFolder, fetch_chart
from unpend.sources.helm.large_numbers import find_keys_to_quote, quote_numbers
from unpend.sources.helm.manifests import RenderedObjects
from unpend.sources.helm.program import HelmError, UnrenderableChartError, is_local_chart, strip_url_credentials
from unpend.sources.helm.releases import HelmRelease, read_release_metadata
from unpend.sources.helm.renderer import ChartRenderer
from unpend.sources.helm.stored_release import (
    StoredRelease,
    read_stored_chart,
    read_stored_objects,
    read_stored_release,
)
from unpend.sources.helm.user_values import ValuesFiles
from unpend.sources.helm.values import diff_values, merge_values, parse_values


class HelmInstallation(NamedTuple):
    """What is known about an installed release, with a renderer for its chart and values."""

    renderer: ChartRenderer
    # As the user names it; None for the chart that the cluster stores.
    chart_reference: str | None
    values_files: ValuesFiles
    # None unless the release was read from the cluster.
    stored_release: StoredRelease | None
    # What its last revision applied. Empty unless it was read.
    stored_objects: RenderedObjects
    installed_version: str | None
    # The keys of the stored values whose numbers an upgrade must turn into strings. The renderer has them so.
    quoted_keys: list[str]


def load_helm_installation(
    release: HelmRelease, cluster: Cluster, config_files: ConfigFiles, live_connection: ConnectionFlags | None
) -> HelmInstallation:
    """Reads the release's chart and values. Raises UnrenderableChartError, or another InputError for a wrong flag.

    The printed upgrade starts from the values that the cluster stores, so these are read wherever that is possible.
    Only --release makes it an error if they cannot be.
    """
    stored = None
    stored_objects: RenderedObjects = {}
    if live_connection is not None:
        with nullcontext() if config_files.release else suppress(HelmError):
            stored, stored_objects = _read_last_revision(release, live_connection)
    values_files = ValuesFiles(config_files.values)
    stored_values = stored.values if stored else {}
    file_values = merge_values(*map(parse_values, values_files.contents))

    def find_installed_version(chart_name: str) -> str | None:
        return stored.version if stored else _find_labelled_version(release, chart_name, cluster)

    defaults = None
    if config_files.chart:
        version = config_files.version or find_installed_version(_get_last_segment(config_files.chart))
        chart = _fetch_pinned_chart(config_files.chart, version)
    elif stored and live_connection is not None:
        chart, defaults = read_stored_chart(release, stored.revision, live_connection)
    else:
        raise UnrenderableChartError("no --chart was given")
    capabilities = cluster.cached(read_capabilities, live_connection)._replace(is_upgrade=True)
    with blaming_chart(chart):
        renderer = ChartRenderer(chart, release, merge_values(stored_values, file_values), capabilities, defaults)
        # A number in a file wins over the stored one, whatever is done to that.
        kept_values = diff_values(file_values, renderer.user_values)
        if quoted_keys := find_keys_to_quote(renderer, kept_values, stored_objects):
            values = merge_values(quote_numbers(stored_values, quoted_keys), file_values)
            renderer = ChartRenderer(chart, release, values, capabilities, defaults)
    installed_version = find_installed_version(renderer.chart.name)
    return HelmInstallation(
        renderer, config_files.chart, values_files, stored, stored_objects, installed_version, quoted_keys
    )


@contextmanager
def blaming_chart(chart: Path | TemporaryChartFolder) -> Iterator[None]:
    """Turns a failure of helm into an UnrenderableChartError, unless the path is not that of a chart at all."""
    try:
        yield
    except HelmError as error:
        if isinstance(chart, Path) and not (chart.exists() and read_chart(chart).name):
            raise
        raise UnrenderableChartError(str(error)) from None


def _read_last_revision(release: HelmRelease, connection: ConnectionFlags) -> tuple[StoredRelease, RenderedObjects]:
    stored = read_stored_release(release, connection)
    return stored, read_stored_objects(release, connection, stored.revision)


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
