"""Reads a cluster with its objects whole, and encodes it as a snapshot: a JSON List with one item on each line."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import NamedTuple

import msgspec

from unpend.cluster.inventory import UnreadKind
from unpend.commands.loading import ProgressFactory, Source, load_with_client
from unpend.diagnosis.targets import QueryTarget
from unpend.errors import InputError
from unpend.model.kinds import ALL_KINDS, ON_DEMAND_KINDS, REQUIRED_KINDS
from unpend.model.meta import ApiObject
from unpend.snapshots.custom_resources import encode_custom_resource
from unpend.snapshots.redaction import Redactor
from unpend.sources.api.cluster_reader import PodsForbiddenError
from unpend.sources.api.optional_resources import read_optional_kind
from unpend.sources.dumps.snapshot_header import SNAPSHOT_VERSION, SnapshotHeader, UnreadKindRecord
from unpend.sources.formats.api_objects import OriginalJson
from unpend.version import __version__
from unpend.view import ClusterView


class Snapshot(NamedTuple):
    """A cluster that has been read, with each object's whole JSON. It is redacted only as it is encoded."""

    view: ClusterView
    originals: OriginalJson

    def encode_lines(self) -> Iterator[bytes]:
        """Yields the file in pieces: the header, each object, and the end of the list."""
        redactor = Redactor(self.view)
        yield b'{"apiVersion":"v1","kind":"List","items":[\n' + msgspec.json.encode(self._build_header())
        for objects_of_kind in self.view.cluster.inventory.objects.values():
            for api_object in objects_of_kind:
                yield b",\n" + self._encode_object(api_object, redactor)
        for resource in self.view.cluster.inventory.custom_resources:
            yield b",\n" + encode_custom_resource(resource)
        yield b"\n]}\n"

    def _encode_object(self, api_object: ApiObject, redactor: Redactor) -> bytes:
        try:
            document = redactor.redact(api_object, msgspec.json.decode(self.originals[api_object]))
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise InputError(f"{api_object.kind} {api_object.full_name} cannot be saved: {error}") from None
        return msgspec.json.encode(_build_type_fields(api_object) | document)

    def _build_header(self) -> SnapshotHeader:
        inventory = self.view.cluster.inventory
        unread_required_kinds = self._list_unread_kinds()
        unread_kinds = unread_required_kinds | inventory.unread_optional_kinds
        return SnapshotHeader(
            snapshot_version=SNAPSHOT_VERSION,
            written_by=f"unpend {__version__}",
            written_at=datetime.now(UTC).replace(microsecond=0),
            server_time=inventory.now,
            server_version=inventory.server_version,
            policy_api=inventory.mutating_policy_api,
            # A dump's warnings name the user's files.
            warnings=inventory.warnings if self.view.origin.is_live else [],
            listed=sorted(inventory.listed_kinds - unread_required_kinds.keys()),
            unseen={
                kind: UnreadKindRecord(unread.cause, sorted(unread.seen_in), unread.is_omitted)
                for kind, unread in unread_kinds.items()
            },
        )

    def _list_unread_kinds(self) -> dict[str, UnreadKind]:
        """Returns the kinds that the server refused to list, and those that were read for one namespace only."""
        refused = self.view.cluster.inventory.unread_kinds
        namespace = self.view.origin.namespace
        if namespace is None:
            return refused
        partly_read = UnreadKind(f"the snapshot is of namespace {namespace}", frozenset({namespace}))
        return {name: partly_read for name, kind in REQUIRED_KINDS.items() if not kind.needs_all_namespaces} | refused


def take_snapshot(source: Source, progress: ProgressFactory) -> Snapshot:
    """Reads every namespace, unless the source names one or the user may read only the context's."""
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
    view, client = load_with_client(source._replace(with_hpas=True, target=QueryTarget()), progress, originals)
    if client:
        # Nobody knows yet what the snapshot will be asked.
        for kind in ON_DEMAND_KINDS.values():
            read_optional_kind(client, view.cluster.inventory, kind, view.origin.namespace)
    return Snapshot(view, originals)


def _build_type_fields(api_object: ApiObject) -> dict[str, str]:
    """Returns `kind`, and `apiVersion` if only one is possible. The items of a typed list, as a PodList, lack both."""
    kind = ALL_KINDS[api_object.kind]
    if len(kind.versions) != 1:
        return {"kind": api_object.kind}
    return {"apiVersion": f"{kind.group}/{kind.versions[0]}".lstrip("/"), "kind": api_object.kind}
