"""The fields that the API server puts into an object, and would refuse or misread if the object were created again."""

from collections.abc import Iterator
from typing import Any

from unpend.model.objects.pods import PREFERRED_AFFINITY_FIELD, REQUIRED_AFFINITY_FIELD
from unpend.model.objects.storage import PROVISIONER_ANNOTATION, SELECTED_NODE_ANNOTATION
from unpend.model.patches import FieldPath, apply_patch, make_remove_operation, value_at

_METADATA_FIELDS = (
    "uid",
    "resourceVersion",
    "generation",
    "creationTimestamp",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
    "managedFields",
)
_JOB_UID_LABELS = ("batch.kubernetes.io/controller-uid", "controller-uid")
_POD_FIELDS = ("priority", "preemptionPolicy", "overhead", "ephemeralContainers")
_CLAIM_ANNOTATIONS = (
    SELECTED_NODE_ANNOTATION,
    PROVISIONER_ANNOTATION,
    "volume.beta.kubernetes.io/storage-provisioner",
)
_TEMPLATE_LABELS_PATH: FieldPath = ("spec", "template", "metadata", "labels")


def without_server_fields(document: dict[str, Any]) -> dict[str, Any]:
    """Turns a whole fetched object into the manifest that recreates it.

    Apply any patch before this, as a patch is written for the object with these fields.
    """
    present = (path for path in list_server_fields(document) if value_at(document, path) is not None)
    return dict(apply_patch(document, [make_remove_operation(path) for path in present]))


def list_server_fields(document: dict[str, Any]) -> Iterator[FieldPath]:
    """Yields the paths of the server's fields. A path that leads through a list exists, but the others may not."""
    yield ("status",)
    yield from (("metadata", key) for key in _METADATA_FIELDS)
    match document.get("kind"):
        case "Job" if not _has_manual_selector(document):
            yield ("spec", "selector")
            yield from (("metadata", "labels", key) for key in _JOB_UID_LABELS)
            yield from ((*_TEMPLATE_LABELS_PATH, key) for key in _JOB_UID_LABELS)
        case "Pod":
            yield from (("spec", key) for key in _POD_FIELDS)
            yield from _list_merged_label_keys(document)
        case "PersistentVolumeClaim":
            yield from (("metadata", "annotations", key) for key in _CLAIM_ANNOTATIONS)


def _has_manual_selector(job: dict[str, Any]) -> bool:
    if value_at(job, ("spec", "manualSelector")):
        return True
    # The part of a Job that unpend reads lacks `manualSelector`. But the server adds no labels to such a Job.
    labels = value_at(job, _TEMPLATE_LABELS_PATH)
    return bool(labels) and not any(key in labels for key in _JOB_UID_LABELS)


def _list_merged_label_keys(pod: dict[str, Any]) -> Iterator[FieldPath]:
    """Yields the lists of keys that the server has merged into the selector beside them. It refuses to do so twice."""
    for term_path in _list_terms_with_selectors(pod):
        expressions = value_at(pod, (*term_path, "labelSelector", "matchExpressions")) or ()
        selector_keys = {expression.get("key") for expression in expressions}
        for field in ("matchLabelKeys", "mismatchLabelKeys"):
            keys = value_at(pod, (*term_path, field)) or ()
            if selector_keys.intersection(keys):
                yield (*term_path, field)


def _list_terms_with_selectors(pod: dict[str, Any]) -> Iterator[FieldPath]:
    yield from _list_item_paths(pod, ("spec", "topologySpreadConstraints"))
    for affinity_kind in ("podAffinity", "podAntiAffinity"):
        yield from _list_item_paths(pod, ("spec", "affinity", affinity_kind, REQUIRED_AFFINITY_FIELD))
        for weighted_path in _list_item_paths(pod, ("spec", "affinity", affinity_kind, PREFERRED_AFFINITY_FIELD)):
            yield (*weighted_path, "podAffinityTerm")


def _list_item_paths(document: dict[str, Any], list_path: FieldPath) -> list[FieldPath]:
    items = value_at(document, list_path) or ()
    return [(*list_path, position) for position in range(len(items))]
