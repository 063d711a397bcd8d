"""What the cluster holds about a release. It may hold passwords, so none of the values is written anywhere."""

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
from unpend.sources.helm.program import run_helm
from unpend.sources.helm.releases import HelmRelease
from unpend.sources.helm.renderer import TemporaryChartFolder
from unpend.sources.helm.values import HelmValues


class StoredRelease(NamedTuple):
    values: HelmValues
    version: str
    revision: int
    status: str


def read_stored_release(release: HelmRelease, access: ConnectionFlags) -> StoredRelease:
    def get(what: str) -> dict[str, Any]:
        flags = release.build_connection_flags(access)
        output = run_helm(f"read release {release.name}", "get", what, "-o", "json", *flags, "--", release.name)
        try:
            return msgspec.json.decode(output, type=dict[str, Any] | None) or {}
        except msgspec.DecodeError:
            raise InputError(f"helm get {what} did not print JSON") from None

    about = get("metadata")
    return StoredRelease(get("values"), about.get("version", ""), about.get("revision", 0), about.get("status", ""))


def read_stored_chart(
    release: HelmRelease, revision: int, access: ConnectionFlags
) -> tuple[TemporaryChartFolder, HelmValues]:
    """The chart as a folder, and its defaults apart: after --reuse-values they hold the user's values too."""
    name = quote(f"sh.helm.release.v1.{release.name}.v{revision}", "")
    try:
        secret = connect_to_cluster(access).get(f"/api/v1/namespaces/{quote(release.namespace, '')}/secrets/{name}")
        packed = base64.b64decode(base64.b64decode(msgspec.json.decode(secret)["data"]["release"]))
        stored = msgspec.json.decode(gzip.decompress(packed))
        chart = stored["chart"]
        files = {
            one["name"]: base64.b64decode(one["data"] or "") for one in chart["templates"] + (chart["files"] or [])
        }
    except (ClusterError, KeyError, TypeError, ValueError, OSError, EOFError, zlib.error):
        raise InputError(
            make_printable(f"the chart of {release} cannot be read from the cluster; give --chart")
        ) from None
    if chart["metadata"].get("dependencies") or f"# Source: {chart['metadata']['name']}/charts/" in stored["manifest"]:
        raise InputError(make_printable(f"{release} has subcharts, which the cluster does not store; give --chart"))
    if chart.get("schema"):
        files["values.schema.json"] = base64.b64decode(chart["schema"])
    scratch = TemporaryChartFolder()
    folder = (scratch.path / "chart").resolve()
    for inner, data in (files | {"Chart.yaml": msgspec.json.encode(chart["metadata"])}).items():
        if (path := (folder / inner).resolve()).is_relative_to(folder):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)
    return scratch, chart.get("values") or {}
