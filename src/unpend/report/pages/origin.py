"""Says which cluster a page is about."""

from unpend.text.english import format_count
from unpend.view import ClusterView


def describe_origin(view: ClusterView, namespace: str | None) -> list[str]:
    cluster = view.cluster
    facts = [_describe_source(view), f"namespace {namespace}" if namespace else "all namespaces"]
    if cluster.detected_version:
        facts.append(f"Kubernetes {cluster.kube_version}")
    if not cluster.why_nodes_unknown:
        facts.append(format_count(len(cluster.nodes), "node"))
    return facts


def _describe_source(view: ClusterView) -> str:
    if view.origin.is_live:
        return f"Context {view.origin.context}" if view.origin.context else "This cluster"
    if view.origin.kind == "definitions":
        return "From the pools' definitions"
    if saved_at := view.cluster.inventory.now:
        return f"From a snapshot of {saved_at:%Y-%m-%d %H:%M %Z}"
    return "From a dump"
