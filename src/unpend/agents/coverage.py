"""The state of each node for one agent."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from unpend.agents.agent_types import Agent, DaemonSetAgent, OperatorAgent, intended_node_of
from unpend.catalog.platforms import find_virtual_nodes
from unpend.cluster.cluster import Cluster
from unpend.cluster.node_sets import NodeSet, to_node_set, union
from unpend.diagnosis.blocked_nodes import BlockedNodes, NodePartition, group_by_failures
from unpend.diagnosis.not_created import failed_create
from unpend.diagnosis.starting.reported_failures import list_reported_failures
from unpend.diagnosis.unscheduled import pod_blockers
from unpend.errors import InputError
from unpend.fixes.moves.node_selection import is_node_health_blocker
from unpend.model.objects.nodes import HOSTNAME_LABEL, OS_LABEL
from unpend.model.objects.pods import Pod
from unpend.model.objects.workloads import DaemonSet
from unpend.model.selectors import Requirement
from unpend.scheduling import blockers as b
from unpend.scheduling.filter_interface import FilterFailure
from unpend.simulation import kubelet
from unpend.simulation.admission import quotas
from unpend.simulation.admission.errors import AdmissionError, QuotaExceededError
from unpend.view import ClusterView

IGNORED_REASON = "accepted with --ignore"


class IgnoreRule(NamedTuple):
    """From --ignore."""

    agent_pattern: str
    nodes: NodeSet

    def applies_to(self, agent: Agent) -> bool:
        scope, _, name = self.agent_pattern.rpartition("/")
        kinds = ("ds", "daemonset", "daemonsets") if isinstance(agent, DaemonSetAgent) else ()
        return scope.lower() in ("", agent.namespace, *kinds) and name in ("*", *agent.aliases)


def parse_ignore_rule(cluster: Cluster, text: str) -> IgnoreRule:
    agent, _, nodes = text.partition("@")
    if not agent or not nodes:
        raise InputError(f"--ignore takes AGENT@NODES, such as fluent-bit@pool=gpu or '*@node-1', not {text!r}")
    return IgnoreRule(agent, cluster.nodes.select_by_name_or_selector(nodes))


class Coverage:
    def __init__(self, view: ClusterView, agent: Agent, accepted: Sequence[IgnoreRule] = ()) -> None:
        self.view, self.agent, self.cluster = view, agent, view.cluster
        nodes = self.cluster.nodes
        self.pod_by_node = {
            nodes.position[name]: pod
            for pod in _most_telling(agent.pods)
            if (name := intended_node_of(pod)) in nodes.position
        }
        self.new_pod, refusals = self._new_pod()
        self.nodes_with_pod = to_node_set(
            node for node, pod in self.pod_by_node.items() if self._counts_as_present(pod)
        )
        made = to_node_set(
            node for node, pod in self.pod_by_node.items() if not pod.is_finished and not pod.is_terminating
        )
        failures = [FilterFailure(nodes.all & ~made, one) for one in refusals]
        if isinstance(agent, OperatorAgent) and agent.operator.is_scaled_to_zero:
            failures.append(
                FilterFailure(nodes.all, b.ReportedBlocker(f"its operator {agent.owner.name} is scaled to 0", "other"))
            )
        failures += self.find_failures(self.new_pod, preempting=nodes.all) if self.new_pod else []
        self.failures = [*(one.with_nodes(one.nodes & ~self.nodes_with_pod) for one in failures), *self._seen()]
        blocked = union(one.nodes for one in self.failures if not isinstance(one.blocker, b.UncheckedRule))
        doubted = union(one.nodes for one in self.failures)

        # Each node is left out for one reason: the first.
        self.excluded_by_reason: dict[str, NodeSet] = {}
        self.target_nodes = nodes.all
        ignored = union(one.nodes for one in accepted if one.applies_to(agent)) & doubted
        for omitted, reason in [*self._omissions(doubted), (ignored, IGNORED_REASON)]:
            if omitted & self.target_nodes:
                self.excluded_by_reason[reason] = self.excluded_by_reason.get(reason, 0) | omitted & self.target_nodes
                self.target_nodes &= ~omitted
        self.blocked, self.unknown = self.target_nodes & blocked, self.target_nodes & doubted & ~blocked
        self.covered = self.target_nodes & ~doubted

    @property
    def partition(self) -> NodePartition:
        return NodePartition(self.cluster, self.gap_groups, self.covered, self.excluded_by_reason)

    def _new_pod(self) -> tuple[Pod | None, list[b.ReportedBlocker]]:
        """And why the API server does not create it."""
        subject = self.agent.fix_target.subject
        try:
            pod = self.agent.build_pod(self.agent.fix_target.template)
        except AdmissionError as error:
            return None, [b.ReportedBlocker(str(error), "admission")]
        if not isinstance(subject, DaemonSet):
            return pod, self._over_quota(pod)
        found = failed_create.diagnose_missing_pods(self.view, subject)
        return pod, [b.ReportedBlocker(one.detail, one.code) for one in found.blockers] if found else []

    def _over_quota(self, pod: Pod) -> list[b.ReportedBlocker]:
        try:
            quotas.check_quotas(self.cluster, pod, (), [one for one in self.agent.pods if not one.is_finished])
        except AdmissionError as error:
            return [b.ReportedBlocker(str(error), "quota" if isinstance(error, QuotaExceededError) else "admission")]
        return []

    def _counts_as_present(self, pod: Pod) -> bool:
        """A DaemonSet's pod that has a node is a fact. An agent that comes and goes has to get in again."""
        return (
            isinstance(self.agent, DaemonSetAgent)
            and bool(pod.spec.node_name)
            and not pod.is_finished
            and not pod.is_terminating
        )

    @cached_property
    def cluster_without_agent(self) -> Cluster:
        """The cluster without the agent's own pods."""
        position = self.cluster.nodes.position
        own = [pod for pod in self.agent.pods if pod.spec.node_name in position and not pod.is_finished]
        return self.cluster.with_pods(removed=own).without_nominations_of(self.agent.pods)

    def find_failures(
        self, pod: Pod, *, preempting: NodeSet = 0, cluster: Cluster | None = None
    ) -> list[FilterFailure]:
        """What would keep a new pod of the agent from each node. On the nodes of `preempting`, it may evict others."""
        cluster = cluster or self.cluster_without_agent
        failures = [kubelet.find_not_ready_failure(cluster), *self._misnamed()]
        if self.agent.bypasses_scheduler:
            return failures + kubelet.find_kubelet_rejections(cluster, pod)
        judgement = self.view.scheduler.schedule(pod, cluster)
        if judgement is None:
            doubt = b.UncheckedRule(f"scheduler {pod.spec.scheduler_name}", "only the default scheduler is simulated")
            return [*failures, FilterFailure(cluster.nodes.all, doubt)]
        general = [
            b.ReportedBlocker(pod_blockers.describe_pod_blocker(cluster, pod, one), one.code)
            for one in judgement.prefilter_blockers
        ]
        failures += [FilterFailure(cluster.nodes.all, one) for one in (*general, *judgement.prefilter_unchecked)]
        cleared = preempting & judgement.preemption.certain_nodes if preempting and judgement.preemption else 0
        failures += [one.with_nodes(one.nodes & ~cleared) for one in judgement.filter_result.failures]
        return failures + [
            one for one in kubelet.find_kubelet_rejections(cluster, pod) if isinstance(one.blocker, _AFTER_SCHEDULING)
        ]

    def _misnamed(self) -> Iterator[FilterFailure]:
        if isinstance(self.agent, OperatorAgent) and self.agent.agent_spec.placement == "hostname":
            for at, node in enumerate(self.cluster.nodes):
                if node.metadata.labels.get(HOSTNAME_LABEL) != node.name:
                    yield FilterFailure(
                        1 << at, b.NodeAffinityMismatch(Requirement(HOSTNAME_LABEL, "In", (node.name,)), "nodeSelector")
                    )

    def _seen(self) -> Iterator[FilterFailure]:
        """What the agent's present pods show, and no simulation would."""
        for node, pod in self.pod_by_node.items():
            if pod.is_finished or pod.is_terminating:
                continue
            for blocker in self._troubles(pod, node):
                yield FilterFailure(1 << node, blocker)

    def _troubles(self, pod: Pod, node: int) -> Iterator[b.Blocker]:
        if not pod.spec.node_name:
            # It may be of an older template than the one that was judged.
            judgement = self.view.scheduler.schedule(pod)
            stuck = (
                judgement
                and not judgement.feasible_nodes
                and not (judgement.preemption and judgement.preemption.certain_nodes)
            )
            failures = judgement.filter_result.failures if judgement and stuck else []
            yield from (one.blocker for one in failures if one.nodes >> node & 1)
            yield from (b.ReportedBlocker(f"scheduling gate {gate.name}", "gate") for gate in pod.spec.scheduling_gates)
            return
        if self.nodes_with_pod >> node & 1 and self.cluster.nodes[node].spec.taints:
            yield from (
                one.blocker for one in kubelet.find_no_execute_failures(self.cluster, pod) if one.nodes >> node & 1
            )
        if not pod.is_ready:
            yield from (b.ReportedBlocker(one.clause, one.code) for one in list_reported_failures(self.view, pod))

    def _omissions(self, doubted: NodeSet) -> Iterator[tuple[NodeSet, str]]:
        """Another system counts as such only where no pod shows that the agent is meant for it too."""
        cluster, absent = self.cluster, ~to_node_set(self.pod_by_node)
        virtual = cluster.cached(find_virtual_nodes)
        yield virtual & ~self.nodes_with_pod, "a virtual node"
        own = list(self.agent.list_exclusions(self.new_pod or self.agent.build_unadmitted_pod()))
        named = _systems_named(self.agent.build_unadmitted_pod())
        for system, nodes in cluster.nodes.by_label(OS_LABEL).domains.items():
            if system not in ("linux", *named):
                unasked = (
                    doubted | union(omitted for omitted, _ in own) if isinstance(self.agent, DaemonSetAgent) else nodes
                )
                yield nodes & unasked & absent, f"another OS ({system})"
        yield from own

    @cached_property
    def gap_groups(self) -> list[BlockedNodes]:
        """The gaps, and the nodes of which there is no telling."""
        return group_by_failures(self.cluster, self.blocked | self.unknown, self.failures, self.unknown)

    @cached_property
    def unhealthy(self) -> NodeSet:
        """No change of the agent helps there."""
        failures = [*self.failures, *(self.find_failures(self.new_pod) if self.new_pod else ())]
        return union(one.nodes for one in failures if is_node_health_blocker(_untimed(one.blocker)))

    @property
    def fixable(self) -> NodeSet:
        return self.blocked and self.blocked & ~self.unhealthy


# What the scheduler lets pass.
_AFTER_SCHEDULING = (b.NodeOSMismatch, b.TolerationExpires, b.NodeUnderPressure)


def _untimed(blocker: b.Blocker) -> b.Blocker:
    return b.UntoleratedTaint(blocker.taint) if isinstance(blocker, b.TolerationExpires) else blocker


def _systems_named(pod: Pod) -> set[str]:
    """The values by which it may ask for an OS."""
    required = pod.spec.affinity.node_affinity.required
    rules = [rule for term in (required.node_selector_terms if required else ()) for rule in term.match_expressions]
    return {
        pod.spec.os.name,
        *pod.spec.node_selector.values(),
        *(value for rule in rules if rule.operator == "In" for value in rule.values),
        *(one.value.lower() for one in pod.spec.tolerations),
    }


def _most_telling(pods: Sequence[Pod]) -> list[Pod]:
    """Of a node's pods, the one that says most comes last."""
    return sorted(pods, key=lambda pod: (not pod.is_finished and not pod.is_terminating, pod.is_ready, pod.name))
