"""What the server put into an object, and would refuse or misread if the object were created again."""

from collections.abc import Iterator
from typing import Any

from unpend.model.objects.storage import PROVISIONER_ANNOTATION, SELECTED_NODE_ANNOTATION
from unpend.model.patches import FieldPath, apply_patch, make_remove_operation, value_at

_METADATA = (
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
_TEMPLATE_LABELS: FieldPath = ("spec", "template", "metadata", "labels")


def without_server_fields(document: dict[str, Any]) -> dict[str, Any]:
    """The manifest that recreates a whole fetched object. Patch the object first: a patch is written for it."""
    present = (path for path in list_server_fields(document) if value_at(document, path) is not None)
    return dict(apply_patch(document, [make_remove_operation(path) for path in present]))


def list_server_fields(document: dict[str, Any]) -> Iterator[FieldPath]:
    """One that is inside a list is there; the others may not be."""
    yield ("status",)
    yield from (("metadata", key) for key in _METADATA)
    match document.get("kind"):
        case "Job" if not _has_own_selector(document):
            yield ("spec", "selector")
            yield from ((*at, key) for at in (("metadata", "labels"), _TEMPLATE_LABELS) for key in _JOB_UID_LABELS)
        case "Pod":
            yield from (("spec", key) for key in _POD_FIELDS)
            yield from _merged_label_keys(document)
        case "PersistentVolumeClaim":
            yield from (("metadata", "annotations", key) for key in _CLAIM_ANNOTATIONS)


def _has_own_selector(job: dict[str, Any]) -> bool:
    """The part of a Job that unpend reads lacks `manualSelector`, but the server then adds no labels."""
    labels = value_at(job, _TEMPLATE_LABELS)
    unmarked = bool(labels) and not any(key in labels for key in _JOB_UID_LABELS)
    return bool(value_at(job, ("spec", "manualSelector"))) or unmarked


def _merged_label_keys(pod: dict[str, Any]) -> Iterator[FieldPath]:
    """The server has merged these into the selector beside them, and refuses to merge them twice."""
    for term in _selecting_terms(pod):
        selected = {one.get("key") for one in value_at(pod, (*term, "labelSelector", "matchExpressions")) or ()}
        for field in ("matchLabelKeys", "mismatchLabelKeys"):
            if selected.intersection(value_at(pod, (*term, field)) or ()):
                yield (*term, field)


def _selecting_terms(pod: dict[str, Any]) -> Iterator[FieldPath]:
    lists: list[tuple[FieldPath, FieldPath]] = [(("spec", "topologySpreadConstraints"), ())]
    for side in ("podAffinity", "podAntiAffinity"):
        lists += [
            (("spec", "affinity", side, "requiredDuringSchedulingIgnoredDuringExecution"), ()),
            (("spec", "affinity", side, "preferredDuringSchedulingIgnoredDuringExecution"), ("podAffinityTerm",)),
        ]
    for path, inner in lists:
        yield from ((*path, position, *inner) for position in range(len(value_at(pod, path) or ())))
