"""Builds the JSON document of each result."""

from collections.abc import Sequence
from typing import Any

from unpend.cluster.cluster import Cluster
from unpend.diagnosis.blocked_nodes import BlockedNodes
from unpend.diagnosis.blocker_phrases import describe_blocker
from unpend.diagnosis.causes import DescribedBlocker
from unpend.diagnosis.findings import Finding
from unpend.diagnosis.unscheduled.preemption import list_preemption_candidates
from unpend.report import contract
from unpend.report.results.why import PodResult, WhyResult
from unpend.view import ClusterView


def build_why_document(result: WhyResult, max_nodes: int | None) -> contract.PodsDocument:
    warnings = [*result.warnings, *map(str, result.agent_gap_notes)]
    pods = [build_pod_entry(pod, max_nodes) for pod in result.pods]
    return contract.PodsDocument(**build_common_fields(result.view, result.target.namespace, warnings), pods=pods)


def build_common_fields(view: ClusterView, namespace: str | None, warnings: Sequence[str]) -> dict[str, Any]:
    cluster = view.cluster
    kubernetes = str(cluster.kube_version) if cluster.detected_version or cluster.nodes else None
    return {
        "kubernetes": kubernetes,
        "context": view.origin.context,
        "namespace": namespace,
        "warnings": list(warnings),
    }


def build_pod_entry(pod: PodResult, max_nodes: int | None) -> contract.Entry:
    """Each list of nodes is cut to `max_nodes`."""
    finding = pod.finding
    feasible = finding.nodes.cluster.nodes.names_of(finding.feasible_nodes, max_nodes) if finding.nodes else []
    return contract.Entry(
        namespace=finding.namespace,
        name=finding.name,
        owner=contract.Owner(finding.owner.kind, finding.owner.name) if finding.owner else None,
        verdict=finding.verdict,
        summary=finding.cause.summary,
        scheduler_message=finding.scheduler_message,
        recorded_message=finding.recorded_message,
        feasible_nodes=feasible,
        feasible_count=finding.feasible_nodes.bit_count(),
        blockers=_to_entries(finding.blockers),
        node_groups=_build_node_groups(finding, max_nodes),
        preemption=_build_evictions(finding, max_nodes),
        fixes=[proposal.fix for proposal in pod.proposals],
        advice=list(map(str, finding.notes)),
        autoscaling=[
            contract.PoolAnswer(verdict.pool, verdict.helps, _to_entries(verdict.blockers))
            for verdict in finding.pool_verdicts
        ],
    )


def _to_entries(blockers: Sequence[DescribedBlocker]) -> list[contract.Blocker]:
    return [contract.Blocker(*blocker) for blocker in blockers]


def _build_node_groups(finding: Finding, max_nodes: int | None) -> list[contract.NodeGroup]:
    partition = finding.nodes or finding.refusing_node
    if partition is None:
        return []
    return [
        build_node_group_entry(partition.cluster, group, partition.pod_blockers, max_nodes)
        for group in partition.groups
    ]


def build_node_group_entry(
    cluster: Cluster, group: BlockedNodes, pod_blockers: Sequence[DescribedBlocker], max_nodes: int | None
) -> contract.NodeGroup:
    count = group.nodes.bit_count()
    blockers = []
    for blocker in group.blockers:
        phrase = describe_blocker(blocker, cluster, group.closest_node)
        closest = (
            "" if phrase.holds_for_all_nodes or count == 1 else f"; closest: {cluster.nodes[group.closest_node].name}"
        )
        blockers.append(DescribedBlocker(blocker.code, phrase.detail + closest))
    distinct = list(dict.fromkeys([*blockers, *pod_blockers]))
    return contract.NodeGroup(count, cluster.nodes.names_of(group.nodes, max_nodes), _to_entries(distinct))


def _build_evictions(finding: Finding, max_nodes: int | None) -> list[contract.Eviction]:
    if finding.preemption is None:
        return []
    nodes = finding.preemption.cluster.nodes
    return [
        contract.Eviction(nodes[node].name, [victim.full_name for victim in victims])
        for node, victims in list_preemption_candidates(finding.preemption, max_nodes)
    ]
