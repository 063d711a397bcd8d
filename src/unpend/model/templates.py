"""Reads a pod template. A workload keeps its own as raw JSON, which is decoded only where it is needed."""

from typing import Any

import msgspec

from unpend.model.documents import from_document
from unpend.model.meta import ApiStruct, ObjectMeta
from unpend.model.objects.pods import CONTAINER_LISTS, Pod, PodSpec
from unpend.model.objects.workloads import PodController
from unpend.model.patches import FieldPath, list_item_paths, value_at

# Stands for the pod-level `spec.resources` among the names of containers.
WHOLE_POD = ""


class PodTemplate(ApiStruct, frozen=True):
    """The fields of a template that unpend also reads of a pod."""

    metadata: ObjectMeta = ObjectMeta()
    spec: PodSpec = PodSpec()


def read_template(workload: PodController) -> dict[str, Any]:
    """Returns the whole template, which may be malformed. It is empty if it is no mapping."""
    template = msgspec.json.decode(workload.spec.template)
    return template if isinstance(template, dict) else {}


def read_template_pod(workload: PodController | Pod) -> Pod:
    """Returns the template as it is written, under the workload's name. A malformed one gives an empty pod.

    A bare pod is its own template.
    """
    if isinstance(workload, Pod):
        return workload
    try:
        template = from_document(read_template(workload), PodTemplate)
    except msgspec.ValidationError:
        template = PodTemplate()
    return Pod(ObjectMeta(workload.name, workload.namespace, labels=template.metadata.labels), spec=template.spec)


def list_container_paths(document: object, spec_path: FieldPath = ("spec",)) -> list[FieldPath]:
    """Returns the path of each container and init container of the pod's spec at `spec_path`."""
    return [path for field in CONTAINER_LISTS for path in list_item_paths(document, (*spec_path, field))]


def find_container_paths(document: object, spec_path: FieldPath = ("spec",)) -> dict[str, FieldPath]:
    """The same, by the container's name."""
    return {str(value_at(document, (*path, "name")) or ""): path for path in list_container_paths(document, spec_path)}
