"""Reads a cluster with its objects whole, and writes them as a snapshot: a List, one item to a line."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import NamedTuple

import msgspec

from unpend import __version__
from unpend.errors import InputError
from unpend.model.inventory import Gap
from unpend.model.kinds import DECODED, KINDS
from unpend.model.meta import Object
from unpend.questions.question import Question, Scene, Watcher, scene_of
from unpend.snapshots import in_use
from unpend.snapshots.redaction import Redactor
from unpend.sources.dump_objects import Originals
from unpend.sources.live import PodsRefusedError
from unpend.sources.snapshot_header import VERSION, Header, Unseen


class Snapshot(NamedTuple):
    scene: Scene
    originals: Originals

    @property
    def _gaps(self) -> dict[str, Gap]:
        """Also what reading for one namespace leaves out of the others."""
        gaps, namespace = self.scene.setting.cluster.inventory.gaps, self.scene.target.namespace
        if namespace is None:
            return gaps
        narrowed = Gap(f"the snapshot is of namespace {namespace}", frozenset({namespace}))
        return {name: narrowed for name, kind in KINDS.items() if not kind.cluster_wide} | gaps

    def lines(self) -> Iterator[bytes]:
        redactor = Redactor(in_use.flags(self.scene), in_use.config_keys(self.scene))
        yield b'{"apiVersion":"v1","kind":"List","items":[\n' + msgspec.json.encode(self._header())
        for objects in self.scene.setting.cluster.inventory.objects.values():
            for one in objects:
                try:
                    document = redactor.redacted(one, msgspec.json.decode(self.originals[one]))
                except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
                    raise InputError(f"{one.kind} {one.full_name} cannot be saved: {error}") from None
                yield b",\n" + msgspec.json.encode(_type_of(one) | document)
        yield b"\n]}\n"

    def _header(self) -> Header:
        inventory, gaps = self.scene.setting.cluster.inventory, self._gaps
        unseen = gaps | inventory.optional_gaps
        return Header(
            snapshot_version=VERSION,
            written_by=f"unpend {__version__}",
            written_at=datetime.now(UTC).replace(microsecond=0),
            server_time=inventory.now,
            server_version=inventory.server_version,
            policy_api=inventory.policy_api,
            listed=sorted(inventory.listed - gaps.keys()),
            unseen={kind: Unseen(gap.cause, sorted(gap.seen_in)) for kind, gap in unseen.items()},
        )


def take(question: Question, progress: Watcher) -> Snapshot:
    """Of every namespace, unless one is named or the user may read only the context's."""
    if question.dumps and question.namespace:
        raise InputError("a dump is saved whole, so -n does not go with --from")
    whole = question.all_namespaces or not question.namespace
    try:
        return _taken(msgspec.structs.replace(question, all_namespaces=whole), progress)
    except PodsRefusedError:
        if question.all_namespaces or question.namespace:
            raise
        return _taken(question, progress)


def _taken(question: Question, progress: Watcher) -> Snapshot:
    originals = Originals()
    question = msgspec.structs.replace(question, originals=originals, with_scalers=True)
    return Snapshot(scene_of(question, progress), originals)


def _type_of(one: Object) -> dict[str, str]:
    """The items of a typed list name neither."""
    kind = DECODED[one.kind]
    version = {"apiVersion": f"{kind.group}/{kind.versions[0]}".lstrip("/")} if len(kind.versions) == 1 else {}
    return version | {"kind": one.kind}
