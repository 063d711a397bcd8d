"""What a dump is known to leave out, judging by the tool that made it."""

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from unpend.cluster.inventory import UnreadKind
from unpend.model.kinds import ALL_KINDS, REQUIRED_KINDS
from unpend.sources.dumps.dump_file import DumpFile

# Every cluster has these. The two in the middle run no pods, so only a dump of all namespaces includes them.
_BUILT_IN = ("default", "kube-node-lease", "kube-public", "kube-system")
_NEVER_ASKED_FOR = frozenset(_BUILT_IN[1:3])
# In the order of the output: nodes, then the rest for each namespace.
_CLUSTER_INFO_KINDS = ("Node", "Event", "ReplicationController", "DaemonSet", "Deployment", "ReplicaSet", "Pod")
_DEVICE_KINDS = ("ResourceClaim", "DeviceClass", "ResourceSlice")


class _Tool(NamedTuple):
    name: str
    omits: Collection[str]
    advice: str = ""


_CLUSTER_INFO = _Tool("kubectl cluster-info dump", REQUIRED_KINDS.keys() - _CLUSTER_INFO_KINDS, " (run it with -A)")
_BUNDLE = _Tool("the support bundle", ("CSINode", "CSIDriver", "CSIStorageCapacity", *_DEVICE_KINDS))
_MUST_GATHER = _Tool("must-gather", ())


class _Dump(NamedTuple):
    tool: _Tool
    files: Sequence[DumpFile]
    # The namespaces whose pods it holds; None for all.
    namespaces: frozenset[str] | None


def find_unread_kinds(files: Sequence[tuple[Path, DumpFile]]) -> dict[str, UnreadKind]:
    gaps = {}
    held = {kind for _, file in files for kind in (*file.objects, *(listing.kind for listing in file.list_pages))}
    dumps = [*_streams(files), *_folders(files)]
    for dump in dumps:
        for kind in sorted(set(dump.tool.omits) - held):
            gaps[kind] = UnreadKind(f"{dump.tool.name} leaves out {REQUIRED_KINDS[kind].resource}")
    if partial := [dump for dump in dumps if dump.namespaces is not None]:
        inside = {file for dump in partial for file in dump.files}
        outside = _pod_namespaces([file for _, file in files if file not in inside])
        # Another input that was made with -A spans namespaces, and has pods wherever this one does.
        if len(outside) < 2 or not outside >= _pod_namespaces(inside):
            tool = partial[0].tool
            seen_in = outside.union(*(dump.namespaces or () for dump in partial))
            gaps["Pod"] = UnreadKind(f"{tool.name} covers only some namespaces{tool.advice}", seen_in)
    return gaps | _recorded_gaps([file for _, file in files]) | _unfinished_lists([file for _, file in files])


def _recorded_gaps(files: Sequence[DumpFile]) -> dict[str, UnreadKind]:
    """What a snapshot says that it lacks, unless another input supplies it."""
    headers = [header for file in files for header in file.snapshot_headers]
    supplied = {kind for header in headers for kind in header.listed}
    for file in files:
        if not file.snapshot_headers:
            supplied |= {*file.objects, *(listing.kind for listing in file.list_pages)} - {"Pod"}
    return {
        kind: UnreadKind(unseen.cause, frozenset(unseen.seen_in))
        for header in headers
        for kind, unseen in header.unseen.items()
        if kind in ALL_KINDS and kind not in supplied
    }


def _pod_namespaces(files: Collection[DumpFile]) -> frozenset[str]:
    return frozenset(namespace for file in files for namespace, _ in file.objects.get("Pod", ()))


def _streams(files: Sequence[tuple[Path, DumpFile]]) -> Iterator[_Dump]:
    for _, file in files:
        kinds = tuple(listing.kind for listing in file.list_pages)
        if kinds[:3] == _CLUSTER_INFO_KINDS[:3]:
            namespaces = [listing.namespace for listing in file.list_pages if listing.kind == "Pod"]
            whole = kinds[-1] == "Pod" and _could_be_all(namespaces)
            yield _Dump(_CLUSTER_INFO, [file], None if whole else frozenset(filter(None, namespaces)))


def _could_be_all(namespaces: list[str]) -> bool:
    """With -A, the pod lists come in the order of their namespaces. An empty list does not name its own."""
    awaited, previous = list(_BUILT_IN), ""
    for namespace in namespaces:
        if namespace and (namespace <= previous or (awaited and namespace > awaited[0])):
            return False
        if awaited and namespace in ("", awaited[0]):
            del awaited[0]
        previous = namespace or previous
    return not awaited


def _folders(files: Sequence[tuple[Path, DumpFile]]) -> Iterator[_Dump]:
    found: dict[tuple[Path, str], tuple[_Tool, set[str]]] = {}
    for path, _ in files:
        folder = path.parent
        if strip_extensions(path) == "pods" and any(folder.glob("replication-controllers.*")):
            tool, root, namespace = _CLUSTER_INFO, folder.parent, folder.name
        elif folder.parts[-2:] == ("cluster-resources", "pods"):
            tool, root, namespace = _BUNDLE, folder.parent, strip_extensions(path)
        elif strip_extensions(path) == "pods" and folder.parts[-3::2] == ("namespaces", "core"):
            tool, root, namespace = _MUST_GATHER, folder.parents[1], folder.parent.name
        else:
            continue
        found.setdefault((root, tool.name), (tool, set()))[1].add(namespace)
    for (root, _), (tool, namespaces) in found.items():
        whole = tool is not _MUST_GATHER and namespaces >= _NEVER_ASKED_FOR
        whole &= not (root / "pods-errors.json").exists()
        own = [file for path, file in files if root in path.parents and path.parent != root]
        yield _Dump(tool, own, None if whole else frozenset(namespaces))


def _unfinished_lists(files: Sequence[DumpFile]) -> dict[str, UnreadKind]:
    pages = [listing for file in files for listing in file.list_pages if listing.kind in REQUIRED_KINDS]
    finished = {(page.kind, page.resource_version) for page in pages if not page.has_next_page}
    return {
        page.kind: UnreadKind(f"the dump lacks the last page of its list of {REQUIRED_KINDS[page.kind].resource}")
        for page in pages
        if (page.kind, page.resource_version) not in finished
    }


def strip_extensions(path: Path) -> str:
    """`pods` for pods.json and pods.yaml.gz."""
    return path.name.partition(".")[0]
