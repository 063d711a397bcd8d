"""Whether applying a manifest would leave a live workload's pod template as it is, and so start no rollout."""

import msgspec

from unpend.model.documents import from_document, normalize_document
from unpend.model.objects.pods import PodSpec
from unpend.model.objects.workloads import PodController
from unpend.model.patches import value_at
from unpend.model.templates import (
    read_template,
)
from unpend.text.redacted import is_redacted

# The server has no defaults for these, so one that only the live template has was taken out of the manifest.
_PLACEMENT_FIELDS = ("node_selector", "affinity", "tolerations", "topology_spread_constraints", "priority_class_name")


def is_same_template(written: PodController, live: PodController, *, trust_redacted: bool = False) -> bool:
    """The live template also has the server's defaults, so most fields that only it has are ignored.

    With `trust_redacted`, a value that a snapshot has left out is taken to be the same.
    """
    written_template = normalize_document(read_template(written))
    live_template = normalize_document(read_template(live))
    try:
        written_spec = from_document(value_at(written_template, ("spec",)) or {}, PodSpec)
        live_spec = from_document(value_at(live_template, ("spec",)) or {}, PodSpec)
    except msgspec.ValidationError:
        return False
    return (
        _is_contained(written_template, live_template, trust_redacted=trust_redacted)
        and _list_resources(written_spec) == _list_resources(live_spec)
        and all(getattr(written_spec, field) == getattr(live_spec, field) for field in _PLACEMENT_FIELDS)
    )


def _list_resources(spec: PodSpec) -> list[object]:
    containers = spec.containers + spec.init_containers
    return [(container.resources.requests, container.resources.limits or {}) for container in containers]


def _is_contained(written: object, live: object, *, trust_redacted: bool) -> bool:
    if trust_redacted and is_redacted(live):
        return True
    if isinstance(written, dict) and isinstance(live, dict | None):
        # Resources are compared as quantities, since the server may spell them differently.
        pairs = [(value, (live or {}).get(key)) for key, value in written.items() if key != "resources"]
    elif isinstance(written, list) and isinstance(live, list) and len(written) == len(live):
        pairs = list(zip(written, live, strict=True))
    else:
        return written == live or (not written and not live)
    return all(_is_contained(*pair, trust_redacted=trust_redacted) for pair in pairs)
