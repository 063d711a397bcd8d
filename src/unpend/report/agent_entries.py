"""An agent's coverage, as the JSON contract has it."""

from unpend.agents import descriptions
from unpend.agents.coverage import Coverage
from unpend.catalog.node_labels import guess_pool_name
from unpend.cluster.cluster import Cluster
from unpend.cluster.node_sets import positions_in
from unpend.diagnosis.blocker_phrases import describe_blocker
from unpend.model.fixes import Fix
from unpend.report.contract import AgentEntry, Blocker, NodeState
from unpend.scheduling import blockers as b


def build_agent_entry(coverage: Coverage, fixes: list[Fix], advice: list[str]) -> AgentEntry:
    cluster, agent = coverage.cluster, coverage.agent
    nodes = [NodeState(node.name, pool) for node, pool in zip(cluster.nodes, cluster.cached(_pools), strict=True)]
    for reason, excluded in coverage.excluded_by_reason.items():
        for at in positions_in(excluded):
            nodes[at].state, nodes[at].reason = "excluded", reason
    own = _by_node(coverage)
    for group in coverage.gap_groups:
        for at in positions_in(group.nodes):
            nodes[at].state = "unknown" if coverage.unknown >> at & 1 else "blocked"
            nodes[at].blockers = [
                Blocker(one.code, describe_blocker(own.get((at, one.key), one), cluster, at).detail)
                for one in group.blockers
            ]
    summary = descriptions.summarize_coverage(coverage)
    return AgentEntry(agent.namespace, agent.name, agent.kind, summary, nodes, fixes, list(dict.fromkeys(advice)))


def _by_node(coverage: Coverage) -> dict[tuple[int, object], b.Blocker]:
    """A group has one blocker for each key, but each node has a pod of its own, with its own numbers."""
    gaps = coverage.blocked | coverage.unknown
    return {
        (at, one.blocker.key): one.blocker
        for one in reversed(coverage.failures)
        for at in positions_in(one.nodes & gaps)
    }


def _pools(cluster: Cluster) -> list[str]:
    return list(map(guess_pool_name, cluster.nodes))
