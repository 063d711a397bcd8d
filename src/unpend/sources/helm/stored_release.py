"""Reads what the cluster holds about a release. It may hold passwords, so none of the values is written anywhere."""

import base64
import gzip
import zlib
from typing import Any, NamedTuple
from urllib.parse import quote

import msgspec

from unpend.errors import ClusterError, InputError
from unpend.model.connection_flags import ConnectionFlags
from unpend.sources.api.connection import connect_to_cluster
from unpend.sources.formats.content import make_printable
from unpend.sources.helm.chart import ChartFiles
from unpend.sources.helm.chart_folders import TemporaryChartFolder
from unpend.sources.helm.manifests import RenderedObjects, parse_objects
from unpend.sources.helm.program import UnrenderableChartError, run_helm
from unpend.sources.helm.releases import HelmRelease
from unpend.sources.helm.values import HelmValues


class StoredRelease(NamedTuple):
    """One revision of a release, as `helm get` tells it."""

    # Those that the user supplied.
    values: HelmValues
    # The chart's version.
    version: str
    revision: int
    status: str
    # Whether the helm on PATH would go on applying it on the server's side. Helm 3 never does.
    is_server_side: bool


def read_stored_release(
    release: HelmRelease, connection: ConnectionFlags, revision: int | None = None
) -> StoredRelease:
    """Without a number it reads the last revision, also if that failed."""
    metadata = _read_json("metadata", release, connection, revision)
    return StoredRelease(
        values=_read_json("values", release, connection, metadata.get("revision")),
        version=metadata.get("version", ""),
        revision=metadata.get("revision", 0),
        status=metadata.get("status", ""),
        is_server_side=metadata.get("applyMethod") == "ssa",
    )


def read_stored_objects(release: HelmRelease, connection: ConnectionFlags, revision: int) -> RenderedObjects:
    """The objects that a revision applied, after any post-renderer. Hooks are not among them."""
    return parse_objects(_run_helm_get(["manifest"], release, connection, revision), release.namespace)


def _read_json(
    subcommand: str, release: HelmRelease, connection: ConnectionFlags, revision: int | None
) -> dict[str, Any]:
    output = _run_helm_get([subcommand, "-o", "json"], release, connection, revision)
    try:
        return msgspec.json.decode(output, type=dict[str, Any] | None) or {}
    except msgspec.DecodeError:
        raise InputError(f"helm get {subcommand} did not print JSON") from None


def _run_helm_get(words: list[str], release: HelmRelease, connection: ConnectionFlags, revision: int | None) -> bytes:
    flags = release.build_connection_flags(connection)
    if revision:
        flags.append(f"--revision={revision}")
    return run_helm(f"read release {release.name}", "get", *words, *flags, "--", release.name)


def read_stored_chart(
    release: HelmRelease, revision: int, connection: ConnectionFlags
) -> tuple[TemporaryChartFolder, HelmValues]:
    """Unpacks the chart from the release's Secret.

    Its defaults are returned and not written, since after --reuse-values they hold the user's values too.
    """
    try:
        record = _read_release_secret(release, revision, connection)
        chart = record["chart"]
        entries = chart["templates"] + (chart["files"] or [])
        files = {entry["name"]: base64.b64decode(entry["data"] or "") for entry in entries}
    except (ClusterError, KeyError, TypeError, ValueError, OSError, EOFError, zlib.error):
        message = f"the chart of {release} cannot be read from the cluster; give --chart"
        raise UnrenderableChartError(make_printable(message)) from None
    metadata = chart["metadata"]
    if metadata.get("dependencies") or f"# Source: {metadata['name']}/charts/" in record["manifest"]:
        message = f"{release} has subcharts, which the cluster does not store; give --chart"
        raise UnrenderableChartError(make_printable(message))
    if chart.get("schema"):
        files["values.schema.json"] = base64.b64decode(chart["schema"])
    files["Chart.yaml"] = msgspec.json.encode(metadata)
    return _write_chart(files), chart.get("values") or {}


def _read_release_secret(release: HelmRelease, revision: int, connection: ConnectionFlags) -> dict[str, Any]:
    name = quote(f"sh.helm.release.v1.{release.name}.v{revision}", "")
    secret = connect_to_cluster(connection).get(f"/api/v1/namespaces/{quote(release.namespace, '')}/secrets/{name}")
    # Helm encodes it once, and the Secret once more.
    compressed = base64.b64decode(base64.b64decode(msgspec.json.decode(secret)["data"]["release"]))
    record: dict[str, Any] = msgspec.json.decode(gzip.decompress(compressed))
    return record


def _write_chart(files: ChartFiles) -> TemporaryChartFolder:
    folder = TemporaryChartFolder()
    root = (folder.path / "chart").resolve()
    for name, data in files.items():
        path = (root / name).resolve()
        # The names come from the cluster, and must not lead out of the folder.
        if path.is_relative_to(root):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)
    return folder
