"""The state of each node for one agent."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from unpend.admission import kubelet, quotas
from unpend.admission.refusals import OverQuotaError, RefusedError
from unpend.agents.agents import Agent, Daemon, Profiled, node_of
from unpend.diagnosis import rejections, starting, uncreated
from unpend.diagnosis.grouping import Division, Group, split
from unpend.diagnosis.setting import Setting
from unpend.errors import InputError
from unpend.fixes.moves.placement import is_the_nodes_fault
from unpend.model.cluster import Cluster
from unpend.model.node_sets import NodeSet, set_of, union
from unpend.model.nodes import HOSTNAME, OS
from unpend.model.platforms import virtual_nodes
from unpend.model.pods import Pod
from unpend.model.selectors import Requirement
from unpend.model.workloads import DaemonSet
from unpend.scheduling import blockers as b
from unpend.scheduling.checks import Failure

ACCEPTED = "accepted with --ignore"


class Acceptance(NamedTuple):
    """From --ignore."""

    agent: str
    nodes: NodeSet

    def is_for(self, agent: Agent) -> bool:
        scope, _, name = self.agent.rpartition("/")
        kinds = ("ds", "daemonset", "daemonsets") if isinstance(agent, Daemon) else ()
        return scope.lower() in ("", agent.namespace, *kinds) and name in ("*", *agent.aliases)


def acceptance(cluster: Cluster, text: str) -> Acceptance:
    agent, _, nodes = text.partition("@")
    if not agent or not nodes:
        raise InputError(f"--ignore takes AGENT@NODES, such as fluent-bit@pool=gpu or '*@node-1', not {text!r}")
    return Acceptance(agent, cluster.nodes.meant_by(nodes))


class Coverage:
    def __init__(self, setting: Setting, agent: Agent, accepted: Sequence[Acceptance] = ()) -> None:
        self.setting, self.agent, self.cluster = setting, agent, setting.cluster
        nodes = self.cluster.nodes
        self.on = {
            nodes.position[name]: pod for pod in _most_telling(agent.pods) if (name := node_of(pod)) in nodes.position
        }
        self.pod, refusals = self._new_pod()
        self.present = set_of(node for node, pod in self.on.items() if self._counts_as_present(pod))
        made = set_of(node for node, pod in self.on.items() if not pod.finished and not pod.terminating)
        failures = [Failure(nodes.all & ~made, one) for one in refusals]
        if isinstance(agent, Profiled) and agent.operator.stopped:
            failures.append(Failure(nodes.all, b.Reported(f"its operator {agent.owner.name} is scaled to 0", "other")))
        failures += self.obstacles(self.pod, preempting=nodes.all) if self.pod else []
        self.failures = [*(one.on(one.nodes & ~self.present) for one in failures), *self._seen()]
        blocked = union(one.nodes for one in self.failures if not isinstance(one.blocker, b.Unchecked))
        doubted = union(one.nodes for one in self.failures)

        # Each node is left out for one reason: the first.
        self.excluded: dict[str, NodeSet] = {}
        self.targets = nodes.all
        ignored = union(one.nodes for one in accepted if one.is_for(agent)) & doubted
        for omitted, reason in [*self._omissions(doubted), (ignored, ACCEPTED)]:
            if omitted & self.targets:
                self.excluded[reason] = self.excluded.get(reason, 0) | omitted & self.targets
                self.targets &= ~omitted
        self.blocked, self.unknown = self.targets & blocked, self.targets & doubted & ~blocked
        self.covered = self.targets & ~doubted

    @property
    def division(self) -> Division:
        return Division(self.cluster, self.groups, self.covered, self.excluded)

    def _new_pod(self) -> tuple[Pod | None, list[b.Reported]]:
        """And why the API server does not create it."""
        subject = self.agent.unit.subject
        try:
            pod = self.agent.pod(self.agent.unit.template)
        except RefusedError as error:
            return None, [b.Reported(str(error), "admission")]
        if not isinstance(subject, DaemonSet):
            return pod, self._over_quota(pod)
        found = uncreated.diagnose(self.setting, subject)
        return pod, [b.Reported(one.detail, one.code) for one in found.entry.blockers] if found else []

    def _over_quota(self, pod: Pod) -> list[b.Reported]:
        try:
            quotas.check(self.cluster, pod, (), [one for one in self.agent.pods if not one.finished])
        except RefusedError as error:
            return [b.Reported(str(error), "quota" if isinstance(error, OverQuotaError) else "admission")]
        return []

    def _counts_as_present(self, pod: Pod) -> bool:
        """A DaemonSet's pod that has a node is a fact. An agent that comes and goes has to get in again."""
        return isinstance(self.agent, Daemon) and bool(pod.spec.node_name) and not pod.finished and not pod.terminating

    @cached_property
    def vacated(self) -> Cluster:
        """The cluster without the agent's own pods."""
        position = self.cluster.nodes.position
        own = [pod for pod in self.agent.pods if pod.spec.node_name in position and not pod.finished]
        return self.cluster.with_pods(removed=own).without_nominations_of(self.agent.pods)

    def obstacles(self, pod: Pod, *, preempting: NodeSet = 0, cluster: Cluster | None = None) -> list[Failure]:
        """What would keep a new pod of the agent from each node. On the nodes of `preempting`, it may evict others."""
        cluster = cluster or self.vacated
        failures = [kubelet.not_ready(cluster), *self._misnamed()]
        if self.agent.bypasses_scheduler:
            return failures + kubelet.refusals(cluster, pod)
        judgement = self.setting.judge(pod, cluster)
        if judgement is None:
            doubt = b.Unchecked(f"scheduler {pod.spec.scheduler_name}", "only the default scheduler is simulated")
            return [*failures, Failure(cluster.nodes.all, doubt)]
        general = [b.Reported(rejections.detail(cluster, pod, one), one.code) for one in judgement.blockers]
        failures += [Failure(cluster.nodes.all, one) for one in (*general, *judgement.early_doubts)]
        cleared = preempting & judgement.preemption.certain if preempting and judgement.preemption else 0
        failures += [one.on(one.nodes & ~cleared) for one in judgement.result.failures]
        return failures + [one for one in kubelet.refusals(cluster, pod) if isinstance(one.blocker, _AFTER_SCHEDULING)]

    def _misnamed(self) -> Iterator[Failure]:
        if isinstance(self.agent, Profiled) and self.agent.role.placement == "hostname":
            for at, node in enumerate(self.cluster.nodes):
                if node.metadata.labels.get(HOSTNAME) != node.name:
                    yield Failure(1 << at, b.Unselected(Requirement(HOSTNAME, "In", (node.name,)), "nodeSelector"))

    def _seen(self) -> Iterator[Failure]:
        """What the agent's present pods show, and no simulation would."""
        for node, pod in self.on.items():
            if pod.finished or pod.terminating:
                continue
            for blocker in self._troubles(pod, node):
                yield Failure(1 << node, blocker)

    def _troubles(self, pod: Pod, node: int) -> Iterator[b.Blocker]:
        if not pod.spec.node_name:
            # It may be of an older template than the one that was judged.
            judgement = self.setting.judge(pod)
            stuck = judgement and not judgement.feasible and not (judgement.preemption and judgement.preemption.certain)
            failures = judgement.result.failures if judgement and stuck else []
            yield from (one.blocker for one in failures if one.nodes >> node & 1)
            yield from (b.Reported(f"scheduling gate {gate.name}", "gate") for gate in pod.spec.scheduling_gates)
            return
        if self.present >> node & 1 and self.cluster.nodes[node].spec.taints:
            yield from (one.blocker for one in kubelet.taint_evictions(self.cluster, pod) if one.nodes >> node & 1)
        if not pod.ready:
            yield from (b.Reported(one.clause, one.code) for one in starting.reported(self.setting, pod))

    def _omissions(self, doubted: NodeSet) -> Iterator[tuple[NodeSet, str]]:
        """Another system counts as such only where no pod shows that the agent is meant for it too."""
        cluster, absent = self.cluster, ~set_of(self.on)
        virtual = cluster.derived(virtual_nodes)
        yield virtual & ~self.present, "a virtual node"
        own = list(self.agent.omissions(self.pod or self.agent.as_written()))
        named = _systems_named(self.agent.as_written())
        for system, nodes in cluster.nodes.by_label(OS).domains.items():
            if system not in ("linux", *named):
                unasked = doubted | union(omitted for omitted, _ in own) if isinstance(self.agent, Daemon) else nodes
                yield nodes & unasked & absent, f"another OS ({system})"
        yield from own

    @cached_property
    def groups(self) -> list[Group]:
        """The gaps, and the nodes of which there is no telling."""
        return split(self.cluster, self.blocked | self.unknown, self.failures, self.unknown)

    @cached_property
    def ailing(self) -> NodeSet:
        """No change of the agent helps there."""
        failures = [*self.failures, *(self.obstacles(self.pod) if self.pod else ())]
        return union(one.nodes for one in failures if is_the_nodes_fault(_untimed(one.blocker)))

    @property
    def mendable(self) -> NodeSet:
        return self.blocked and self.blocked & ~self.ailing


# What the scheduler lets pass.
_AFTER_SCHEDULING = (b.OtherSystem, b.ToleratedBriefly, b.UnderPressure)


def _untimed(blocker: b.Blocker) -> b.Blocker:
    return b.Tainted(blocker.taint) if isinstance(blocker, b.ToleratedBriefly) else blocker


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
    return sorted(pods, key=lambda pod: (not pod.finished and not pod.terminating, pod.ready, pod.name))
