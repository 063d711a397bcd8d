"""Gathers how a release is installed: its chart, its version and its values."""

import pathlib
from typing import NamedTuple

from unpend.delivery import helm_stored
from unpend.delivery.diffs import unified
from unpend.delivery.helm_program import without_login
from unpend.delivery.helm_release import HelmRelease, own_release
from unpend.delivery.helm_renderer import Renderer, is_local, located
from unpend.delivery.helm_stored import Installed
from unpend.delivery.helm_values import Overlay, dotted, merged, parsed, settings
from unpend.delivery.places import Places
from unpend.delivery.yaml_edit import edited
from unpend.errors import InputError
from unpend.fixes.proposals import FileEdit
from unpend.model.cluster import Cluster
from unpend.model.kinds import KINDS
from unpend.model.patches import pointer, removing, value_at
from unpend.sources.content import Content, load, printable
from unpend.sources.documents import documents_of
from unpend.sources.kubeconfig import Access

_LABELLED = ("Deployment", "StatefulSet", "DaemonSet", "CronJob", "Job")


class Installation(NamedTuple):
    renderer: Renderer
    # As the user names it; None for the chart that the cluster stores.
    chart: str | None
    files: tuple[Content, ...]
    paths: tuple[str, ...]
    # None unless the release was read from the cluster.
    installed: Installed | None
    installed_version: str | None

    def edit(self, overlay: Overlay) -> tuple[FileEdit, str]:
        """Of the last values file, with its diff. Raises InputError if that cannot be done safely."""
        last, path = self.files[-1], self.paths[-1]
        if not pathlib.Path(path).is_file():
            raise InputError(f"{last.name} is not a file that can be edited")
        for earlier in self.files[:-1]:
            if held := [dotted(key) for key in overlay.deleted if value_at(parsed(earlier), key) is not None]:
                raise InputError(f"{earlier.name} sets {printable(held[0])}, which no later file can remove")
        below = merged(*map(parsed, self.files[:-1]))
        own, before = parsed(last), pathlib.Path(path).read_bytes()
        patch = []
        for key, value in settings(overlay.values):
            if value is not None or self.renderer.has_default(key) or value_at(below, key) is not None:
                patch.append({"op": "add", "path": pointer(key), "value": value})
            elif value_at(own, key) is not None:
                patch.append(removing(key))
        edit = FileEdit(path, before, edited(before, max(len(documents_of(last)) - 1, 0), patch, last.name))
        return edit, unified(edit)


def installation(release: HelmRelease, cluster: Cluster, places: Places, access: Access) -> Installation:
    """The cluster is asked only if --release was given."""
    installed = helm_stored.installed(release, access) if places.release else None
    files = tuple(map(load, places.values))
    values = merged(installed.values if installed else {}, *map(parsed, files))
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
    return Installation(renderer, places.chart, files, places.values, installed, running)


def _labelled_version(release: HelmRelease, chart: str, cluster: Cluster) -> str | None:
    """A subchart's objects tell its own version, so the label must name this chart."""
    found = (own_release(one) for kind in _LABELLED for one in cluster.all(KINDS[kind].type))
    return next((one.version for one in found if one and one[:3] == (*release[:2], chart) and one.version), None)
