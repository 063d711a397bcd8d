"""The document of `coverage`."""

from collections.abc import Hashable

from unpend.agents.coverage import Coverage
from unpend.agents.descriptions import summarize_coverage
from unpend.catalog.node_labels import guess_pool_name
from unpend.cluster.cluster import Cluster
from unpend.cluster.node_sets import positions_in
from unpend.diagnosis.blocker_phrases import describe_blocker
from unpend.report import contract
from unpend.report.documents.common import build_common_fields
from unpend.report.results.coverage import AgentResult, CoverageResult
from unpend.scheduling.blockers import Blocker


def build_document(result: CoverageResult, _max_nodes: int | None) -> contract.CoverageDocument:
    """Lists every node for every agent, with or without --all-nodes."""
    warnings = list(result.warnings)
    if result.incomplete_warning:
        warnings.append(result.incomplete_warning)
    return contract.CoverageDocument(
        **build_common_fields(result.view, result.target.namespace, warnings),
        agents=list(map(_build_agent_entry, result.agents)),
    )


def _build_agent_entry(result: AgentResult) -> contract.AgentEntry:
    agent = result.coverage.agent
    return contract.AgentEntry(
        namespace=agent.namespace,
        name=agent.name,
        kind=agent.kind,
        summary=summarize_coverage(result.coverage),
        nodes=_build_node_states(result.coverage),
        fixes=[proposal.fix for proposal in result.proposals],
        advice=list(dict.fromkeys(map(str, result.notes))),
    )


def _build_node_states(coverage: Coverage) -> list[contract.NodeState]:
    cluster = coverage.cluster
    pool_names = cluster.cached(_list_pool_names)
    states = [contract.NodeState(node.name, pool) for node, pool in zip(cluster.nodes, pool_names, strict=True)]
    for reason, excluded in coverage.excluded_by_reason.items():
        for node in positions_in(excluded):
            states[node].state = "excluded"
            states[node].reason = reason

    own_blockers = _index_blockers_by_node(coverage)
    for group in coverage.gap_groups:
        for node in positions_in(group.nodes):
            states[node].state = "unknown" if coverage.unknown >> node & 1 else "blocked"
            for blocker in group.blockers:
                phrase = describe_blocker(own_blockers.get((node, blocker.key), blocker), cluster, node)
                states[node].blockers.append(contract.Blocker(blocker.code, phrase.detail))
    return states


def _index_blockers_by_node(coverage: Coverage) -> dict[tuple[int, Hashable], Blocker]:
    """Finds each node's own blocker for each key. A group keeps only one, but each node's pod has its own numbers."""
    gaps = coverage.blocked | coverage.unknown
    return {
        (node, failure.blocker.key): failure.blocker
        for failure in reversed(coverage.failures)
        for node in positions_in(failure.nodes & gaps)
    }


def _list_pool_names(cluster: Cluster) -> list[str]:
    return list(map(guess_pool_name, cluster.nodes))
