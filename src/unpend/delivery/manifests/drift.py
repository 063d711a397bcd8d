"""Says what applying the user's files changes besides the fix. It quotes no value but a count of replicas."""

from collections.abc import Iterator
from typing import Any

from unpend.delivery.helm.documents import find_drifted_fields, name_field
from unpend.model.fixes import Reference
from unpend.sources.helm.manifests import RenderedObjectKey

_REPLICAS = ("spec", "replicas")


def name_overwritten_fields(target: Reference, manifest: dict[str, Any], live: dict[str, Any]) -> Iterator[str]:
    """Names the main fields that the manifest sets otherwise, as it does after `kubectl scale` or `set image`."""
    if not isinstance(live.get("spec"), dict):
        return
    key = RenderedObjectKey(target.kind, target.namespace or "", target.name)
    for path, value in find_drifted_fields(manifest, live):
        if path != _REPLICAS:
            yield name_field(path, key)
        elif isinstance(value, int):
            yield f"{name_field(path, key)} (from {live['spec'].get('replicas', 1)} to {value})"
