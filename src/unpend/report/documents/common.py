"""The fields that open every document about a cluster."""

from collections.abc import Iterable
from typing import Any

from unpend.view import ClusterView


def build_common_fields(view: ClusterView, namespace: str | None, warnings: Iterable[str]) -> dict[str, Any]:
    """Returns the keyword arguments of `OutputDocument`."""
    cluster = view.cluster
    kubernetes = str(cluster.kube_version) if cluster.detected_version or cluster.nodes else None
    return {
        "kubernetes": kubernetes,
        "context": view.origin.context,
        "namespace": namespace,
        "warnings": list(warnings),
    }
