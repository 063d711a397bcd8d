"""The entry of one finding, with its fixes."""

from collections.abc import Iterable

from unpend.diagnosis.causes import DescribedBlocker
from unpend.diagnosis.findings import Finding
from unpend.diagnosis.unscheduled.preemption import list_preemption_candidates
from unpend.report import contract
from unpend.report.node_groups import describe_group_blockers
from unpend.report.results.why import PodResult


def build_pod_entries(pods: Iterable[PodResult], max_nodes: int | None) -> list[contract.Entry]:
    return [_build_pod_entry(pod, max_nodes) for pod in pods]


def _build_pod_entry(pod: PodResult, max_nodes: int | None) -> contract.Entry:
    finding = pod.finding
    feasible = finding.nodes.cluster.nodes.names_of(finding.feasible_nodes, max_nodes) if finding.nodes else []
    changed_fields = finding.revision_change.fields if finding.revision_change else ()
    return contract.Entry(
        namespace=finding.namespace,
        name=finding.name,
        owner=contract.Owner(finding.owner.kind, finding.owner.name) if finding.owner else None,
        verdict=finding.verdict,
        summary=finding.summary,
        cause=contract.Cause(finding.cause.code, finding.cause.headline),
        root_cause=_build_root_cause(finding),
        changed=[contract.ChangedField(*field) for field in changed_fields],
        logs=_build_logs(finding),
        scheduler_message=finding.scheduler_message,
        recorded_message=finding.recorded_message,
        feasible_nodes=feasible,
        feasible_count=finding.feasible_nodes.bit_count(),
        blockers=_build_blockers(finding.blockers),
        node_groups=_build_node_groups(finding, max_nodes),
        preemption=_build_evictions(finding, max_nodes),
        fixes=[proposal.fix for proposal in pod.proposals if not proposal.is_suggestion],
        suggestions=[proposal.fix for proposal in pod.proposals if proposal.is_suggestion],
        advice=_build_advice(finding),
        autoscaling=[
            contract.PoolAnswer(verdict.pool, verdict.helps, _build_blockers(verdict.blockers))
            for verdict in finding.pool_verdicts
        ],
    )


def _build_root_cause(finding: Finding) -> contract.RootCause | None:
    if finding.root_cause is None:
        return None
    kind, namespace, name = finding.root_cause.ref
    return contract.RootCause(kind, namespace or None, name)


def _build_logs(finding: Finding) -> list[contract.ContainerLog]:
    """A termination message stands in for a log that could not be read."""
    lines_by_container = dict(finding.termination_messages) | dict(finding.logs)
    return [contract.ContainerLog(container, list(lines)) for container, lines in lines_by_container.items()]


def _build_advice(finding: Finding) -> list[str]:
    """Begins with the diagnosis of the root cause, which has no entry of its own if it was not asked about."""
    root = finding.root_cause.finding if finding.root_cause else None
    if root is None:
        return list(map(str, finding.notes))
    advice = [root.summary_under_name, *root.notes, *finding.notes]
    return list(dict.fromkeys(map(str, advice)))


def _build_blockers(blockers: Iterable[DescribedBlocker]) -> list[contract.Blocker]:
    return [contract.Blocker(blocker.code, blocker.detail) for blocker in blockers]


def _build_node_groups(finding: Finding, max_nodes: int | None) -> list[contract.NodeGroup]:
    partition = finding.nodes or finding.refusing_node
    if partition is None:
        return []
    return [
        contract.NodeGroup(
            count=group.nodes.bit_count(),
            nodes=partition.cluster.nodes.names_of(group.nodes, max_nodes),
            blockers=_build_blockers(describe_group_blockers(partition.cluster, group, partition.pod_blockers)),
        )
        for group in partition.groups
    ]


def _build_evictions(finding: Finding, max_nodes: int | None) -> list[contract.Eviction]:
    if finding.preemption is None:
        return []
    nodes = finding.preemption.cluster.nodes
    return [
        contract.Eviction(nodes[node].name, [victim.full_name for victim in victims])
        for node, victims in list_preemption_candidates(finding.preemption, max_nodes)
    ]
