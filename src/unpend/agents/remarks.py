"""Sentences about an agent's gaps."""

import shlex
from collections.abc import Iterator
from itertools import islice

from unpend.agents.agents import Daemon, Profiled, node_of
from unpend.agents.coverage import ACCEPTED, Coverage
from unpend.diagnosis import hints, node_health
from unpend.diagnosis.findings import Finding
from unpend.diagnosis.grouping import Group
from unpend.diagnosis.phrases import clauses, phrase
from unpend.diagnosis.setting import Setting
from unpend.diagnosis.words import capital, count, listing
from unpend.model.cluster import Cluster
from unpend.model.node_roles import POOL_LABELS
from unpend.model.node_sets import NodeSet, first, union
from unpend.model.nodes import CONTROL_PLANE_KEYS, OS
from unpend.model.selectors import equalities, integer
from unpend.model.workloads import DaemonSet
from unpend.scheduling import blockers as b

_MOST_FLAGS = 3


def names(cluster: Cluster, nodes: NodeSet, most: int = 3) -> str:
    return listing(cluster.nodes.names(nodes, most), most, total=nodes.bit_count())


def extent(coverage: Coverage, who: str = "") -> str:
    agent, total = coverage.agent, coverage.targets.bit_count()
    who = who or (
        f"The {agent.role.name} of {agent.operator}" if isinstance(agent, Profiled) else f"{agent.kind} {agent.name}"
    )
    if coverage.blocked:
        missed = names(coverage.cluster, coverage.blocked, 5)
        return f"{who} misses {coverage.blocked.bit_count()} of {count(total, 'node')}: {missed}."
    if coverage.unknown:
        return f"{who} may miss {coverage.unknown.bit_count()} of {count(total, 'node')}."
    whole = {1: "its one node", 2: "both of its nodes"}.get(total, f"all {total} of its nodes")
    return f"{who} covers {whole}." if total else f"{who} is for none of these nodes."


def cause(coverage: Coverage) -> str:
    largest = max(coverage.groups, key=lambda group: group.nodes.bit_count(), default=None)
    return "" if largest is None else f"{obstacle(coverage.cluster, largest, alone=len(coverage.groups) == 1)}."


def obstacle(cluster: Cluster, group: Group, *, alone: bool = False) -> str:
    phrases = [phrase(one, cluster, group.nearest) for one in group.blockers]
    if alone and group.nodes.bit_count() > 1 and all(isinstance(one, b.Reported) for one in group.blockers):
        return capital("; ".join(one.detail for one in phrases))
    each = alone and group.nodes.bit_count() > 1 and all(one.uniform for one in phrases)
    return f"{'Each' if each else f'Node {cluster.nodes[group.nearest].name}'} {clauses(phrases)}"


def summary(coverage: Coverage) -> str:
    return f"{extent(coverage, 'It')} {cause(coverage)}".strip()


def advice(coverage: Coverage) -> Iterator[str]:
    cluster, agent = coverage.cluster, coverage.agent
    ailments = {
        node_health.ailment_of(one): group.nearest for group in reversed(coverage.groups) for one in group.blockers
    }
    yield from (node_health.advice(coverage.setting, cluster.nodes[node], one) for one, node in ailments.items() if one)
    yield from _about_settings(coverage, agent) if isinstance(agent, Profiled) else _near_misses(coverage)
    if isinstance(agent, Daemon) and coverage.pod:
        repelling = union(nodes for nodes, _ in cluster.nodes.repelling(coverage.pod.spec.tolerations))
        if stale := repelling & coverage.covered & ~coverage.ailing:
            yield f"Its pod on {names(cluster, stale)} is older than a taint there, and would not be made again."
    tainted = union(one.nodes for one in coverage.groups if any(isinstance(each, b.Tainted) for each in one.blockers))
    if tainted := tainted & coverage.mendable:
        chosen = islice(_selectors(cluster, tainted, coverage.covered), _MOST_FLAGS)
        flags = shlex.join(word for one in chosen for word in ("--ignore", f"{agent.name}@{one}"))
        yield f"If it is not wanted there, accept the gap: {flags}"


def _about_settings(coverage: Coverage, agent: Profiled) -> Iterator[str]:
    basis = "its pods' own" if agent.pods else "the defaults"
    if unseen := agent.configuration.unseen:
        yield f"Its settings were not read (ConfigMap {listing(unseen)}), so {basis} were taken."
    if garbled := agent.configuration.garbled:
        yield f"Check {listing(garbled)}: what is not valid there was passed over, and may stop the operator."
    if not agent.operator.version:
        yield f"The version of {agent.operator} is not known, so the newest was taken."
    if not coverage.targets and ACCEPTED not in coverage.excluded:
        yield f"Every node is left out: {listing(coverage.excluded)}."


def _near_misses(coverage: Coverage) -> Iterator[str]:
    """A mistyped selector leaves out every node, and that looks like purpose."""
    nodes = coverage.cluster.nodes
    for wanted in () if coverage.targets else equalities(coverage.agent.as_written().spec.node_selector):
        meant = None if nodes.meeting(wanted) or wanted.key == OS else hints.corrected(nodes, wanted)
        if meant and (having := nodes.meeting(meant)):
            where = names(coverage.cluster, having)
            yield f"Its nodeSelector {wanted} matches no node. Was {meant} meant, as on {where}?"


def _selectors(cluster: Cluster, gaps: NodeSet, covered: NodeSet) -> Iterator[str]:
    while gaps:
        selector, meant = _selector(cluster, gaps, covered)
        yield selector
        gaps &= ~meant


def _selector(cluster: Cluster, gaps: NodeSet, covered: NodeSet) -> tuple[str, NodeSet]:
    """One for the first gap and its like, which takes in no node that is covered."""
    node = cluster.nodes[first(gaps)]
    for key in (*CONTROL_PLANE_KEYS, *POOL_LABELS):
        value, labelled = node.metadata.labels.get(key), cluster.nodes.by_label(key)
        if value is not None:
            by_role = key in CONTROL_PLANE_KEYS
            if not (meant := labelled.covered if by_role else labelled.domains[value]) & covered:
                return key if by_role else f"{key}={value}", meant
    return node.name, 1 << first(gaps)


def annotate(setting: Setting, agent: Profiled, found: Finding) -> None:
    """Adds what the profile knows to the finding of one of the agent's pods."""
    found.maker = agent.operator.profile.product
    if found.entry.verdict != "refused":
        found.entry.advice += about_jobs(setting, agent)


def about_jobs(setting: Setting, agent: Profiled) -> Iterator[str]:
    cluster, knob = setting.cluster, agent.role.knob("slots")
    waiting = [pod for pod in agent.pods if not pod.spec.node_name and not pod.finished and not pod.terminating]
    slots = integer(str(agent.setting(knob)))
    if knob and slots and len(waiting) >= slots:
        held = (
            f"This Job holds the only {agent.role.name} slot"
            if slots == len(waiting) == 1
            else f"Waiting Jobs hold all {count(slots, agent.role.name + ' slot')}"
        )
        yield f"{held} ({knob.value} is {slots}). {knob.note}".strip()
    for pod in waiting:
        node, owner = node_of(pod), pod.controller
        if (
            owner
            and agent.role.placement == "hostname"
            and node not in cluster.nodes.position
            and not cluster.nodes_unseen
        ):
            delete = setting.kubectl("delete", f"{owner.kind.lower()}/{owner.name}", namespace=pod.namespace)
            yield f"Node {node} is gone, so no setting helps and nothing is left to do there. To end the wait: {delete}"


def daemon_sets_left_out(cluster: Cluster, namespace: str | None) -> str | None:
    for pod in cluster.pods:
        owner = pod.controller
        ours = owner and owner.kind == "DaemonSet" and namespace in (None, pod.namespace) and not cluster.all(DaemonSet)
        if ours and (why := cluster.unseen(DaemonSet)):
            return why
    return None
