"""Decodes an object of a kind that unpend has no model for. Any field may hold anything, so nothing here fails."""

from collections.abc import Iterator
from typing import Any, TypeVar

import msgspec
from msgspec.structs import asdict, replace

from unpend.catalog import ingresses
from unpend.catalog.operators.status_conventions import MESSAGE_PATHS, PHASE_PATHS
from unpend.model.documents import normalize_document
from unpend.model.meta import RELEASE_NAME_ANNOTATION, ObjectMeta, WorkloadMeta
from unpend.model.objects.custom_resources import CustomCondition, CustomResource, CustomStatus
from unpend.model.patches import value_at
from unpend.model.selectors import parse_int64
from unpend.sources.formats.json_or_yaml import JsonBytes

_Struct = TypeVar("_Struct", bound=msgspec.Struct)
_NOT_A_MAPPING = list[msgspec.Raw] | str | float | bool | None

# A status can be large, so only these of its fields are decoded.
_STATUS_FIELDS = {"conditions", "observedGeneration", *(path[0] for path in PHASE_PATHS + MESSAGE_PATHS)}
_UNKNOWN_SPEC = msgspec.Raw(b"null")
# All that older snapshots kept of a spec.
_OUTLINED_SPECS = (b"{}", b'{"suspend":true}', b'{"containers":[{}]}', b'{"suspend":true,"containers":[{}]}')
# These tell who manages the object. Other annotations may hold a copy of all of it.
_KEPT_ANNOTATION_PARTS = ("helm.sh/", "argocd.argoproj.io/tracking-id", "fluxcd.io/reconcile")


class _Spec(msgspec.Struct, rename="camel", gc=False):
    replicas: Any = None
    suspend: Any = None
    running: Any = None
    containers: Any = None
    spec: Any = None
    template: Any = None
    pod_template: Any = None

    @property
    def has_containers(self) -> bool:
        nested = (self.spec, value_at(self.template, ("spec",)), value_at(self.pod_template, ("spec",)))
        return bool(self.containers or any(value_at(pod_spec, ("containers",)) for pod_spec in nested))


class _Outline(msgspec.Struct, gc=False):
    metadata: Any = None
    spec: msgspec.Raw = _UNKNOWN_SPEC
    status: dict[str, msgspec.Raw] | _NOT_A_MAPPING = None


_DECODER = msgspec.json.Decoder(_Outline)
_SPEC_DECODER: msgspec.json.Decoder[object] = msgspec.json.Decoder(_Spec | _NOT_A_MAPPING)


def decode_custom_resource(text: JsonBytes, kind: str, api_version: str) -> CustomResource | None:
    """Returns None for a value that is no named object. A field of an unexpected type counts as absent."""
    try:
        outline = _DECODER.decode(text)
        spec = _SPEC_DECODER.decode(outline.spec)
        fields = outline.status if isinstance(outline.status, dict) else {}
        status = {name: msgspec.json.decode(fields[name]) for name in fields.keys() & _STATUS_FIELDS}
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return None
    metadata = _convert_valid_fields(outline.metadata, ObjectMeta)
    if not metadata.name:
        return None
    annotations = {
        key: value for key, value in metadata.annotations.items() if any(part in key for part in _KEPT_ANNOTATION_PARTS)
    }
    if (kind, api_version) == (ingresses.INGRESS_KIND.kind, f"{ingresses.INGRESS_KIND.group}/v1"):
        return _decode_ingress(text, replace(metadata, annotations=annotations), api_version)
    is_spec_known = isinstance(spec, _Spec) and bytes(outline.spec) not in _OUTLINED_SPECS
    spec = spec if isinstance(spec, _Spec) else _Spec()
    return CustomResource(
        _with_managed_fields(replace(metadata, annotations=annotations), outline.metadata),
        api_version,
        kind_name=kind,
        # A copy, so that the text of the whole dump can be freed.
        spec=outline.spec.copy() if is_spec_known else _UNKNOWN_SPEC,
        status=_convert_status(status),
        is_switched_off=spec.replicas == 0 or spec.suspend is True or spec.running is False,
        has_pod_template=spec.has_containers,
    )


def _with_managed_fields(metadata: ObjectMeta, written: dict[str, Any]) -> ObjectMeta:
    """They tell whether Helm's next upgrade would conflict with an edit, so only a release's objects keep them."""
    if RELEASE_NAME_ANNOTATION not in metadata.annotations or not written.get("managedFields"):
        return metadata
    return WorkloadMeta(**asdict(metadata), managed_fields=msgspec.Raw(msgspec.json.encode(written["managedFields"])))


def decode_spec(resource: CustomResource) -> object:
    """None if the spec is not known, or is too odd to decode."""
    try:
        return msgspec.json.decode(resource.spec)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return None


def _decode_ingress(text: JsonBytes, metadata: ObjectMeta, api_version: str) -> ingresses.Ingress | None:
    try:
        document = msgspec.json.decode(text)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return None
    backends = []
    for service in (item for path in ingresses.BACKEND_PATHS for item in _list_values(document, path)):
        name = value_at(service, ("name",))
        port = value_at(service, ("port", "name")) or value_at(service, ("port", "number"))
        if name and port and port != ingresses.ACTION_PORT:
            backends.append((str(name), str(port)))
    return ingresses.Ingress(
        metadata,
        api_version,
        kind_name=ingresses.INGRESS_KIND.kind,
        backends=tuple(backends),
        has_address=bool(value_at(document, ingresses.ADDRESS_PATH)),
    )


def _list_values(document: object, path: tuple[str, ...]) -> Iterator[object]:
    if not path:
        yield document
    elif path[0] != "*":
        yield from _list_values(value_at(document, path[:1]), path[1:])
    elif isinstance(document, list):
        for item in document:
            yield from _list_values(item, path[1:])


def _convert_status(fields: dict[str, Any]) -> CustomStatus:
    conditions = fields["conditions"] if isinstance(fields.get("conditions"), list) else []
    return CustomStatus(
        conditions=tuple(_convert_condition(item) for item in conditions if isinstance(item, dict)),
        phase=_find_text(fields, PHASE_PATHS),
        message=_find_text(fields, MESSAGE_PATHS),
        # Argo Rollouts writes the number as text.
        observed_generation=parse_int64(str(fields.get("observedGeneration"))) or 0,
    )


def _convert_condition(fields: dict[str, Any]) -> CustomCondition:
    """Takes `true` and "true" for "True"."""
    return _convert_valid_fields(fields | {"status": str(fields.get("status")).capitalize()}, CustomCondition)


def _find_text(fields: dict[str, Any], paths: tuple[tuple[str, ...], ...]) -> str:
    values = (value_at(fields, path) for path in paths)
    return next((value for value in values if value and isinstance(value, str)), "")


def _convert_valid_fields(fields: object, struct: type[_Struct]) -> _Struct:
    """Converts a mapping to a struct whose fields all have defaults, and leaves out the fields that do not fit."""
    if not isinstance(fields, dict):
        return struct()
    try:
        return msgspec.convert(fields, struct)
    except msgspec.ValidationError:
        normalized = normalize_document(fields)
    return msgspec.convert({key: value for key, value in normalized.items() if _fits({key: value}, struct)}, struct)


def _fits(fields: dict[str, Any], struct: type[msgspec.Struct]) -> bool:
    try:
        msgspec.convert(fields, struct)
    except msgspec.ValidationError:
        return False
    return True
