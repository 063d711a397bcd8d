"""Finds what others than its author wrote into an object, by the table in `catalog/admission/written_fields.py`.

`--apply` has the whole object, and the printed commands only the part that unpend reads. Both must lose the same
fields, so the rules here look only at that part. The one exception is `is_pinned_by_author`.
"""

from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from unpend.catalog import kueue
from unpend.catalog.admission import written_fields
from unpend.catalog.admission.written_fields import WrittenFields
from unpend.cluster.cluster import Cluster
from unpend.cluster.references import find_object
from unpend.model.fixes import Reference
from unpend.model.objects.pods import CONTAINER_LISTS, PREFERRED_AFFINITY_FIELD, REQUIRED_AFFINITY_FIELD
from unpend.model.patches import (
    FieldPath,
    PatchOperation,
    apply_patch,
    list_item_paths,
    make_remove_operation,
    value_at,
)
from unpend.model.templates import list_container_paths

NODE_NAME_PATH = ("spec", "nodeName")
# In `managedFields`. The scheduler binds a pod without an entry there.
MANAGED_NODE_NAME = "f:nodeName"

_Document = dict[str, Any]


class ServerFields(NamedTuple):
    """What to take out of an object. A path that leads through a list exists, but the others may not."""

    paths: list[FieldPath]
    # Every container loses its mount at each of these.
    mount_paths: list[str]


def without_server_fields(
    document: _Document, cluster: Cluster | None = None, original: _Document | None = None
) -> _Document:
    """Turns a whole fetched object into the manifest that recreates it.

    Apply any patch before this, as a patch is written for the object with these fields. `original` is then the object
    without the patch.
    """
    paths, mount_paths = find_server_fields(document, cluster, original or document)
    if document.get("kind") == "Pod" and not is_pinned_by_author(document):
        paths.append(NODE_NAME_PATH)
    for container_path in list_container_paths(document):
        mounts = list_item_paths(document, (*container_path, "volumeMounts"))
        paths += [path for path in mounts if value_at(document, (*path, "mountPath")) in mount_paths]
    return dict(apply_patch(document, make_removals(path for path in paths if value_at(document, path) is not None)))


def find_server_fields(document: _Document, cluster: Cluster | None, original: _Document) -> ServerFields:
    """`document` is the patched `original`. A sidecar that the patch changes stays, or the change would be lost."""
    rows = list(written_fields.WRITTEN_FIELDS)
    if not _has_manual_selector(document):
        rows.append(written_fields.GENERATED_JOB_SELECTOR)
    found = ServerFields([], [])
    pod_path = _find_pod_path(document)
    # Which mounts are the author's is clearer once the injected containers and volumes are known.
    for row in sorted(rows, key=lambda row: row.yields_to_own_mount):
        if not _applies(row, original):
            continue
        items = _find_items(row, document)
        if row.mount_path and not _is_mount_known(row, document, items, found.paths):
            continue
        if _list_containers(document, items) != _list_containers(original, _find_items(row, original)):
            continue
        found.paths.extend([*row.fields, *((*pod_path, *path) for path in row.pod_fields), *items])
        if row.mount_path:
            found.mount_paths.append(row.mount_path)
    if document.get("kind") == "Pod":
        found.paths.extend(_list_merged_label_keys(document))
    if cluster:
        found.paths.extend(_list_flavor_fields(document, cluster, original))
    return found


def make_removals(paths: Iterable[FieldPath]) -> list[PatchOperation]:
    """The last item of a list goes first, so that the positions of the others still hold."""
    return [make_remove_operation(path) for path in sorted(set(paths), reverse=True)]


def is_pinned_by_author(pod: _Document) -> bool:
    entries = value_at(pod, ("metadata", "managedFields")) or ()
    return any(value_at(entry, ("fieldsV1", "f:spec", MANAGED_NODE_NAME)) is not None for entry in entries)


def _find_pod_path(document: _Document) -> FieldPath:
    return () if document.get("kind") == "Pod" else ("spec", "template")


def _applies(row: WrittenFields, document: _Document) -> bool:
    if row.kinds is not None and document.get("kind") not in row.kinds:
        return False
    entries = [
        f"{key}={value}"
        for path in ((), _find_pod_path(document))
        for field in ("labels", "annotations")
        for key, value in (value_at(document, (*path, "metadata", field)) or {}).items()
    ]

    def has_any(patterns: tuple[str, ...]) -> bool:
        return any(fnmatchcase(entry, pattern) for entry in entries for pattern in patterns)

    return (not row.signs or has_any(row.signs)) and not has_any(row.unless)


def _find_items(row: WrittenFields, document: _Document) -> list[FieldPath]:
    return [
        path
        for field, patterns in row.pod_items
        for path in list_item_paths(document, (*_find_pod_path(document), "spec", field))
        if all(fnmatchcase(str(value_at(document, (*path, key))), pattern) for key, pattern in patterns.items())
    ]


def _list_containers(document: _Document, items: list[FieldPath]) -> list[_Document]:
    return [value_at(document, path) for path in items if path[-2] in CONTAINER_LISTS]


def _is_mount_known(row: WrittenFields, pod: _Document, items: list[FieldPath], removed: list[FieldPath]) -> bool:
    """Whether every mount at the row's path must be the writer's. unpend does not read a pod's mounts.

    An author hides the token from one container by mounting something else there, and that must not be undone.
    """
    if not items:
        return False
    has_other_volumes = any(path not in items + removed for path in list_item_paths(pod, ("spec", "volumes")))
    container_count = sum(path not in removed for path in list_container_paths(pod))
    return not (row.yields_to_own_mount and has_other_volumes and container_count > 1)


def _list_flavor_fields(document: _Document, cluster: Cluster, original: _Document) -> Iterator[FieldPath]:
    """Yields the node labels and tolerations that Kueue added, unless the patch has changed them."""
    spec_path = (*_find_pod_path(document), "spec")
    submitted = _find_submitted_pod_spec(original, cluster)
    if submitted is None:
        return
    for key, value in (value_at(original, (*spec_path, "nodeSelector")) or {}).items():
        path = (*spec_path, "nodeSelector", key)
        if value_at(submitted, ("nodeSelector", key)) is None and value_at(document, path) == value:
            yield path
    admitted_tolerations = value_at(original, (*spec_path, "tolerations")) or ()
    for path in list_item_paths(document, (*spec_path, "tolerations")):
        toleration = value_at(document, path)
        if toleration in admitted_tolerations and toleration not in (submitted.get("tolerations") or ()):
            yield path


def _find_submitted_pod_spec(document: _Document, cluster: Cluster) -> _Document | None:
    """Returns the pod's spec as it was before Kueue admitted it. None unless Kueue's Workload was read."""
    metadata = value_at(document, (*_find_pod_path(document), "metadata"))
    name = value_at(metadata, ("annotations", kueue.KUEUE_WORKLOAD_ANNOTATION))
    if not name:
        return None
    api_version = f"{kueue.KUEUE_GROUP}/{kueue.KUEUE_VERSIONS[0]}"
    workload = find_object(cluster, Reference(api_version, "Workload", document["metadata"].get("namespace"), name))
    if workload is None:
        return None
    from unpend.model.objects.custom_resources import CustomResource
    from unpend.sources.formats.custom_resources import decode_spec

    pod_sets = value_at(decode_spec(workload), ("podSets",)) if isinstance(workload, CustomResource) else None
    pod_set_name = value_at(metadata, ("labels", kueue.KUEUE_POD_SET_LABEL))
    for pod_set in pod_sets if isinstance(pod_sets, list) else ():
        spec = value_at(pod_set, ("template", "spec"))
        if value_at(pod_set, ("name",)) == pod_set_name and isinstance(spec, dict):
            return spec
    return None


def _has_manual_selector(job: _Document) -> bool:
    if value_at(job, ("spec", "manualSelector")):
        return True
    # The part of a Job that unpend reads lacks `manualSelector`. But the server adds no labels to such a Job.
    labels = value_at(job, ("spec", "template", "metadata", "labels"))
    return bool(labels) and not any(key in labels for key in written_fields.JOB_UID_LABELS)


def _list_merged_label_keys(pod: _Document) -> Iterator[FieldPath]:
    """Yields the lists of keys that the server has merged into the selector beside them. It refuses to do so twice."""
    for term_path in _list_terms_with_selectors(pod):
        expressions = value_at(pod, (*term_path, "labelSelector", "matchExpressions")) or ()
        selector_keys = {expression.get("key") for expression in expressions}
        for field in ("matchLabelKeys", "mismatchLabelKeys"):
            keys = value_at(pod, (*term_path, field)) or ()
            if selector_keys.intersection(keys):
                yield (*term_path, field)


def _list_terms_with_selectors(pod: _Document) -> Iterator[FieldPath]:
    yield from list_item_paths(pod, ("spec", "topologySpreadConstraints"))
    for affinity_kind in ("podAffinity", "podAntiAffinity"):
        yield from list_item_paths(pod, ("spec", "affinity", affinity_kind, REQUIRED_AFFINITY_FIELD))
        for weighted_path in list_item_paths(pod, ("spec", "affinity", affinity_kind, PREFERRED_AFFINITY_FIELD)):
            yield (*weighted_path, "podAffinityTerm")
