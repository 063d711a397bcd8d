"""Reads a cluster with its objects whole, and writes them as a snapshot: a List, one item to a line."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import NamedTuple

import msgspec

from unpend import __version__
from unpend.cluster.inventory import UnreadKind
from unpend.commands.loading import ProgressFactory, Source, load_with_client
from unpend.errors import InputError
from unpend.model.kinds import ALL_KINDS, REQUIRED_KINDS
from unpend.model.meta import ApiObject
from unpend.snapshots import kept_fields
from unpend.snapshots.redaction import Redactor
from unpend.sources.api.cluster_reader import PodsForbiddenError
from unpend.sources.dumps.snapshot_header import SNAPSHOT_VERSION, SnapshotHeader, UnreadKindRecord
from unpend.sources.formats.api_objects import OriginalJson
from unpend.view import ClusterView


class Snapshot(NamedTuple):
    view: ClusterView
    originals: OriginalJson

    @property
    def _gaps(self) -> dict[str, UnreadKind]:
        """Also what reading for one namespace leaves out of the others."""
        gaps, namespace = self.view.cluster.inventory.unread_kinds, self.view.origin.namespace
        if namespace is None:
            return gaps
        narrowed = UnreadKind(f"the snapshot is of namespace {namespace}", frozenset({namespace}))
        return {name: narrowed for name, kind in REQUIRED_KINDS.items() if not kind.needs_all_namespaces} | gaps

    def encode_lines(self) -> Iterator[bytes]:
        redactor = Redactor(kept_fields.list_kept_flags(self.view), kept_fields.list_kept_config_map_keys(self.view))
        yield b'{"apiVersion":"v1","kind":"List","items":[\n' + msgspec.json.encode(self._header())
        for objects in self.view.cluster.inventory.objects.values():
            for one in objects:
                try:
                    document = redactor.redact(one, msgspec.json.decode(self.originals[one]))
                except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
                    raise InputError(f"{one.kind} {one.full_name} cannot be saved: {error}") from None
                yield b",\n" + msgspec.json.encode(_type_of(one) | document)
        yield b"\n]}\n"

    def _header(self) -> SnapshotHeader:
        inventory, gaps = self.view.cluster.inventory, self._gaps
        unseen = gaps | inventory.unread_optional_kinds
        return SnapshotHeader(
            snapshot_version=SNAPSHOT_VERSION,
            written_by=f"unpend {__version__}",
            written_at=datetime.now(UTC).replace(microsecond=0),
            server_time=inventory.now,
            server_version=inventory.server_version,
            policy_api=inventory.mutating_policy_api,
            listed=sorted(inventory.listed_kinds - gaps.keys()),
            unseen={kind: UnreadKindRecord(gap.cause, sorted(gap.seen_in)) for kind, gap in unseen.items()},
        )


def take_snapshot(source: Source, progress: ProgressFactory) -> Snapshot:
    """Of every namespace, unless one is named or the user may read only the context's."""
    if source.dumps and source.namespace:
        raise InputError("a dump is saved whole, so -n does not go with --from")
    if source.namespace and not source.all_namespaces:
        return _read_whole_objects(source, progress)
    try:
        return _read_whole_objects(source._replace(namespace=None, all_namespaces=True), progress)
    except PodsForbiddenError:
        if source.all_namespaces:
            raise
        return _read_whole_objects(source, progress)


def _read_whole_objects(source: Source, progress: ProgressFactory) -> Snapshot:
    originals = OriginalJson()
    view, _ = load_with_client(source._replace(with_hpas=True), progress, originals)
    return Snapshot(view, originals)


def _type_of(one: ApiObject) -> dict[str, str]:
    """The items of a typed list name neither."""
    kind = ALL_KINDS[one.kind]
    version = {"apiVersion": f"{kind.group}/{kind.versions[0]}".lstrip("/")} if len(kind.versions) == 1 else {}
    return version | {"kind": one.kind}
