"""Gathers how a release is installed: its chart, its version and its values."""

from typing import NamedTuple

from unpend.delivery import helm_stored
from unpend.delivery.helm_program import without_login
from unpend.delivery.helm_release import HelmRelease, own_release
from unpend.delivery.helm_renderer import Renderer, is_local, located
from unpend.delivery.helm_stored import Installed
from unpend.delivery.helm_values import merged, parsed
from unpend.delivery.places import Places
from unpend.delivery.values_files import ValuesFiles
from unpend.errors import InputError
from unpend.model.cluster import Cluster
from unpend.model.kinds import KINDS
from unpend.sources.content import printable
from unpend.sources.kubeconfig import Access

_LABELLED = ("Deployment", "StatefulSet", "DaemonSet", "CronJob", "Job")


class Installation(NamedTuple):
    renderer: Renderer
    # As the user names it; None for the chart that the cluster stores.
    chart: str | None
    files: ValuesFiles
    # None unless the release was read from the cluster.
    installed: Installed | None
    installed_version: str | None


def installation(release: HelmRelease, cluster: Cluster, places: Places, access: Access) -> Installation:
    """The cluster is asked only if --release was given."""
    installed = helm_stored.installed(release, access) if places.release else None
    files = ValuesFiles.load(places.values)
    values = merged(installed.values if installed else {}, *map(parsed, files.contents))
    kubernetes = cluster.release
    if places.chart:
        name = places.chart.rstrip("/").rpartition("/")[2]
        version = places.version or (installed.version if installed else _labelled_version(release, name, cluster))
        if not (version or is_local(places.chart) or name.endswith(".tgz") or ":" in name):
            named = printable(without_login(places.chart))
            raise InputError(f"{named}: no such folder or archive. If it is in a repository, give --version too")
        renderer = Renderer(located(places.chart, None if ":" in name else version), release, values, kubernetes)
    else:
        folder, defaults = helm_stored.stored_chart(release, installed.revision if installed else 0, access)
        renderer = Renderer(folder, release, values, kubernetes, defaults)
    running = installed.version if installed else _labelled_version(release, renderer.chart.name, cluster)
    return Installation(renderer, places.chart, files, installed, running)


def _labelled_version(release: HelmRelease, chart: str, cluster: Cluster) -> str | None:
    """A subchart's objects tell its own version, so the label must name this chart."""
    found = (own_release(one) for kind in _LABELLED for one in cluster.all(KINDS[kind].type))
    return next((one.version for one in found if one and one[:3] == (*release[:2], chart) and one.version), None)
