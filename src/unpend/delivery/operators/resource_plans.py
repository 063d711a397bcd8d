"""Decides in which resources a change of an operator's pod or workload has to be made."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from unpend.catalog.operators.operator_profiles import ResourceSpec
from unpend.delivery.operators.inferred_fields import infer_links
from unpend.delivery.operators.resource_edits import Document, ResourceEdit, WorkloadChange, read_field, start_edit
from unpend.delivery.operators.resource_owners import DescribedResource, read_pod_labels
from unpend.model.documents import to_document
from unpend.model.fixes import Reference, reference_to
from unpend.model.meta import ApiObject
from unpend.model.objects.custom_resources import CustomResource
from unpend.model.objects.pods import Pod
from unpend.model.patches import FieldPath, PatchOperation, apply_patch, value_at
from unpend.sources.formats.custom_resources import decode_spec

# Gives an object of the cluster or of the user's files. None if it was not read.
ObjectFinder = Callable[[Reference], ApiObject | None]

# The server or the operator works these out from other fields.
_DERIVED_FIELDS: tuple[FieldPath, ...] = (
    ("spec", "priority"),
    ("spec", "preemptionPolicy"),
    ("spec", "template", "metadata"),
    ("spec", "updateStrategy", "rollingUpdate"),
)


class ResourcePlan(NamedTuple):
    """The edits that carry a change, and the part of it for which no field was found."""

    edits: list[ResourceEdit]
    rest: WorkloadChange

    @property
    def is_complete(self) -> bool:
        return bool(self.edits) and not self.rest.list_changed_paths()


def build_workload_change(subject: ApiObject, patch: Sequence[PatchOperation]) -> WorkloadChange:
    """Raises PatchError."""
    document = to_document(subject)
    spec_path = ("spec",) if isinstance(subject, Pod) else ("spec", "template", "spec")
    change = essential = WorkloadChange(document, apply_patch(document, patch), spec_path, read_pod_labels(subject))
    for path in _DERIVED_FIELDS:
        essential = essential.without(path)
    return essential if essential.list_changed_paths() else change


def plan_described_edits(
    described: Sequence[DescribedResource], change: WorkloadChange, find: ObjectFinder
) -> ResourcePlan:
    """Gives each part of the change to the first entry that has a field for it."""
    edits: list[ResourceEdit] = []
    # Whether an entry that might have come first could not be judged, because its resource was not read.
    is_in_doubt = False
    for named, spec in (_follow_workload_ref(entry, find) for entry in described):
        resource, document = read_resource(named, find)
        if spec.only_if and resource and not read_field(document, spec.only_if):
            continue
        # An owner's reference may name another version than the one that was read.
        target = reference_to(resource) if resource else named
        edit = start_edit(target, spec, None if spec.manual or is_in_doubt else resource, document, change)
        earlier = next((other for other in edits if other.target == target and other.resource and edit.resource), None)
        if earlier:
            edit.before = edit.after = earlier.after
        rest = edit.carry(change)
        if rest.before == change.before:
            continue
        if spec.only_if and not resource:
            is_in_doubt = True
            continue
        edits.append(edit)
        if spec.on_change != "ignores" or not any(other.target != named for other in described):
            change = rest
    return ResourcePlan(edits, change.without_empty_mappings())


def plan_inferred_edit(owners: Sequence[Reference], change: WorkloadChange, find: ObjectFinder) -> ResourcePlan:
    """Edits the topmost owner in which a field can be inferred for all of the change."""
    for owner in reversed(owners):
        resource, document = read_resource(owner, find)
        if resource is None:
            continue
        spec, links = ResourceSpec(owner.api_version, owner.kind), infer_links(document, change)
        edit = ResourceEdit(reference_to(resource), spec, resource, document, document, links, is_inferred=True)
        plan = ResourcePlan([edit], edit.carry(change).without_empty_mappings())
        if plan.is_complete:
            return plan
    return ResourcePlan([], change)


def read_resource(target: Reference, find: ObjectFinder) -> tuple[ApiObject | None, Document]:
    """The object and its document. A resource whose spec is not known counts as not read."""
    resource = find(target)
    if resource is None or (isinstance(resource, CustomResource) and decode_spec(resource) is None):
        return None, {}
    return resource, to_document(resource)


def _follow_workload_ref(entry: DescribedResource, find: ObjectFinder) -> DescribedResource:
    """The workload that the resource takes its template from, or else the resource itself."""
    if not entry.spec.workload_ref:
        return entry
    reference = read_field(read_resource(entry.target, find)[1], entry.spec.workload_ref)
    kind, name = value_at(reference, ("kind",)), value_at(reference, ("name",))
    if not kind or not name:
        return entry
    api_version = str(value_at(reference, ("apiVersion",)) or "apps/v1")
    template = "template" if kind == "PodTemplate" else "spec.template"
    target = Reference(api_version, str(kind), entry.target.namespace, str(name))
    return DescribedResource(target, replace(entry.spec, template=template, replicas="", manual_note=""))
