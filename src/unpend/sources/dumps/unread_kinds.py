"""Works out which kinds a dump is known to leave out, or to hold only in part.

There are three signs: the tool that made the dump, a snapshot's own header, and a list whose last page is missing.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from unpend.cluster.inventory import UnreadKind
from unpend.model.kinds import ALL_KINDS, REQUIRED_KINDS
from unpend.sources.dumps.dump_file import DumpFile

# Every cluster has these. They are in alphabetical order.
_BUILT_IN_NAMESPACES = ("default", "kube-node-lease", "kube-public", "kube-system")
# These run no pods, so only a dump of all namespaces includes them.
_NAMESPACES_WITHOUT_PODS = frozenset({"kube-node-lease", "kube-public"})
# In the order of the output: nodes, then the rest for each namespace.
_CLUSTER_INFO_KINDS = ("Node", "Event", "ReplicationController", "DaemonSet", "Deployment", "ReplicaSet", "Pod")


class _DumpTool(NamedTuple):
    name: str
    omitted_kinds: frozenset[str] = frozenset()
    # How to make it cover all namespaces.
    advice: str = ""


_CLUSTER_INFO = _DumpTool(
    "kubectl cluster-info dump", frozenset(REQUIRED_KINDS.keys() - _CLUSTER_INFO_KINDS), " (run it with -A)"
)
_SUPPORT_BUNDLE = _DumpTool(
    "the support bundle",
    frozenset({"CSINode", "CSIDriver", "CSIStorageCapacity", "ResourceClaim", "DeviceClass", "ResourceSlice"}),
)
_MUST_GATHER = _DumpTool("must-gather")


class _ToolOutput(NamedTuple):
    """The files that one run of a tool wrote."""

    tool: _DumpTool
    files: Sequence[DumpFile]
    # The namespaces whose pods it holds, or None for all.
    namespaces: frozenset[str] | None


class _PodFile(NamedTuple):
    """What the path of a file of pods gives away."""

    tool: _DumpTool
    # The folder below which the tool wrote the pods of every namespace.
    root: Path
    namespace: str


def find_unread_kinds(files: Sequence[DumpFile]) -> dict[str, UnreadKind]:
    """Returns, by kind, why the files together do not hold all objects of that kind."""
    outputs = [*_find_cluster_info_streams(files), *_find_tool_folders(files)]
    return (
        _find_omitted_kinds(outputs, files)
        | _find_omitted_pods(outputs, files)
        | _find_kinds_unread_by_snapshots(files)
        | _find_unfinished_lists(files)
    )


def strip_extensions(path: Path) -> str:
    """Returns `pods` for both pods.json and pods.yaml.gz."""
    return path.name.partition(".")[0]


def _find_omitted_kinds(outputs: Sequence[_ToolOutput], files: Sequence[DumpFile]) -> dict[str, UnreadKind]:
    """Finds the kinds that a tool never writes, and that no other input supplies."""
    supplied_kinds = {kind for file in files for kind in file.kinds}
    unread_kinds = {}
    for output in outputs:
        for kind in sorted(output.tool.omitted_kinds - supplied_kinds):
            unread_kinds[kind] = UnreadKind(f"{output.tool.name} leaves out {REQUIRED_KINDS[kind].resource}")
    return unread_kinds


def _find_omitted_pods(outputs: Sequence[_ToolOutput], files: Sequence[DumpFile]) -> dict[str, UnreadKind]:
    """Counts pods as unread if a tool covered only some namespaces, and no other input covers them all."""
    partial_outputs = [output for output in outputs if output.namespaces is not None]
    if not partial_outputs:
        return {}
    partial_files = {file for output in partial_outputs for file in output.files}
    other_namespaces = _collect_pod_namespaces([file for file in files if file not in partial_files])
    # Another input that was made with -A spans namespaces, and has pods wherever the partial ones do.
    if len(other_namespaces) > 1 and other_namespaces >= _collect_pod_namespaces(partial_files):
        return {}
    tool = partial_outputs[0].tool
    seen_in = other_namespaces.union(*(output.namespaces for output in partial_outputs if output.namespaces))
    return {"Pod": UnreadKind(f"{tool.name} covers only some namespaces{tool.advice}", seen_in)}


def _collect_pod_namespaces(files: Collection[DumpFile]) -> frozenset[str]:
    return frozenset(namespace for file in files for namespace, _ in file.objects.get("Pod", ()))


def _find_kinds_unread_by_snapshots(files: Sequence[DumpFile]) -> dict[str, UnreadKind]:
    """Finds the kinds that a snapshot says it lacks, and that no other input supplies."""
    headers = [header for file in files for header in file.snapshot_headers]
    supplied_kinds = {kind for header in headers for kind in header.listed}
    for file in files:
        if not file.snapshot_headers:
            supplied_kinds |= file.kinds - {"Pod"}
    unread_kinds = {}
    for header in headers:
        for kind, record in header.unseen.items():
            if kind in ALL_KINDS and kind not in supplied_kinds:
                unread_kinds[kind] = UnreadKind(record.cause, frozenset(record.seen_in))
    return unread_kinds


def _find_unfinished_lists(files: Sequence[DumpFile]) -> dict[str, UnreadKind]:
    pages = [page for file in files for page in file.list_pages if page.kind in REQUIRED_KINDS]
    finished_lists = {(page.kind, page.resource_version) for page in pages if not page.has_next_page}
    return {
        page.kind: UnreadKind(f"the dump lacks the last page of its list of {REQUIRED_KINDS[page.kind].resource}")
        for page in pages
        if (page.kind, page.resource_version) not in finished_lists
    }


def _find_cluster_info_streams(files: Sequence[DumpFile]) -> Iterator[_ToolOutput]:
    """Recognizes what `kubectl cluster-info dump` prints to standard output, by the order of its first lists."""
    for file in files:
        kinds = tuple(page.kind for page in file.list_pages)
        if kinds[:3] != _CLUSTER_INFO_KINDS[:3]:
            continue
        namespaces = [page.namespace for page in file.list_pages if page.kind == "Pod"]
        if kinds[-1] == "Pod" and _can_be_all_namespaces(namespaces):
            yield _ToolOutput(_CLUSTER_INFO, [file], None)
        else:
            yield _ToolOutput(_CLUSTER_INFO, [file], frozenset(namespaces) - {""})


def _can_be_all_namespaces(namespaces: list[str]) -> bool:
    """Tells whether pod lists with these namespaces, in this order, can come from a dump made with -A.

    With -A, the lists come in the alphabetical order of their namespaces, and the built-in ones are among them. An
    empty list does not name its namespace, so it is taken for the next built-in one.
    """
    remaining_built_ins = list(_BUILT_IN_NAMESPACES)
    previous = ""
    for namespace in namespaces:
        if namespace:
            if namespace <= previous:
                return False
            previous = namespace
        if not remaining_built_ins:
            continue
        if namespace > remaining_built_ins[0]:
            return False
        if namespace in ("", remaining_built_ins[0]):
            del remaining_built_ins[0]
    return not remaining_built_ins


def _find_tool_folders(files: Sequence[DumpFile]) -> Iterator[_ToolOutput]:
    """Recognizes the folders that the tools write, by where their pods are."""
    namespaces_by_folder: defaultdict[tuple[_DumpTool, Path], set[str]] = defaultdict(set)
    for file in files:
        if pod_file := _recognize_pod_file(file.path):
            namespaces_by_folder[pod_file.tool, pod_file.root].add(pod_file.namespace)
    for (tool, root), namespaces in namespaces_by_folder.items():
        files_in_subfolders = [file for file in files if root in file.path.parents and file.path.parent != root]
        if _has_all_namespaces(tool, root, namespaces):
            yield _ToolOutput(tool, files_in_subfolders, None)
        else:
            yield _ToolOutput(tool, files_in_subfolders, frozenset(namespaces))


def _recognize_pod_file(path: Path) -> _PodFile | None:
    folder = path.parent
    stem = strip_extensions(path)
    # NAMESPACE/pods.json, beside replication-controllers.json
    if stem == "pods" and any(folder.glob("replication-controllers.*")):
        return _PodFile(_CLUSTER_INFO, folder.parent, folder.name)
    # cluster-resources/pods/NAMESPACE.json
    if folder.parts[-2:] == ("cluster-resources", "pods"):
        return _PodFile(_SUPPORT_BUNDLE, folder.parent, stem)
    # namespaces/NAMESPACE/core/pods.yaml
    if stem == "pods" and folder.parts[-3::2] == ("namespaces", "core"):
        return _PodFile(_MUST_GATHER, folder.parents[1], folder.parent.name)
    return None


def _has_all_namespaces(tool: _DumpTool, root: Path, namespaces: set[str]) -> bool:
    if tool is _MUST_GATHER:
        return False
    # In this file a support bundle notes the namespaces that it could not read.
    return namespaces >= _NAMESPACES_WITHOUT_PODS and not (root / "pods-errors.json").exists()
