"""What becomes of each workload when nodes are drained, removed, tainted or added."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import NamedTuple

from unpend.cluster.node_sets import positions_in
from unpend.diagnosis.visibility import explain_refused_admission
from unpend.forecasts.cluster_after import ClusterAfter
from unpend.forecasts.drain_obstacles import MissingReplacements
from unpend.forecasts.forecast import Forecast, WorkloadForecast
from unpend.forecasts.node_disruption import NodeChanges, NodeDisruption
from unpend.forecasts.stranded import NO_CONTROLLER
from unpend.model.meta import ApiObject
from unpend.model.objects.pods import Pod
from unpend.simulation import volumes
from unpend.simulation.controllers.stateful_sets import read_ordinal
from unpend.simulation.replica_group import ReplicaGroup
from unpend.view import ClusterView


class FailingRestart(NamedTuple):
    """A workload that keeps running on a newly tainted node, but would find no node if it were restarted."""

    group: ReplicaGroup
    outcome: WorkloadForecast
    build_cluster_after: Callable[[], ClusterAfter]


class DisruptionForecast:
    """Evicts the pods of every namespace and places their replacements. With a `namespace`, only it is reported."""

    def __init__(self, view: ClusterView, changes: NodeChanges, namespace: str | None, max_placements: int) -> None:
        self._view = view
        self.namespace = namespace
        self.disruption = NodeDisruption(view, changes)
        groups = self.disruption.build_replica_groups()
        self._forecast = Forecast(view, self.disruption.cluster, groups, max_placements)
        if victims := self._forecast.likeliest_run.preemption_victims:
            # A pod that is preempted needs a node too, and with its lower priority it is tried later.
            self.disruption.evict_pods(
                [pod for pod in victims if view.cluster.get(Pod, pod.name, pod.namespace) is pod]
            )
            groups = self.disruption.build_replica_groups()
            self._forecast = Forecast(view, self.disruption.cluster, groups, max_placements)
        self._groups = groups
        self.cut_short = self._forecast.cut_short

        self.outcomes: dict[ReplicaGroup, WorkloadForecast] = {}
        for group in groups:
            if not group.wanted or namespace not in (None, group.namespace):
                continue
            outcome = self._forecast.judge(group)
            if group.evictions:
                outcome = outcome.with_unseen_admission(explain_refused_admission(view.cluster, group.namespace))
            if not group.already_waiting:
                self.outcomes[group] = outcome
            elif outcome.outcome == "fits":
                self.outcomes[group] = outcome._replace(summary="It waits now, and would be placed.")
        self.lost_pods = {
            pod: WorkloadForecast("Pod", pod.namespace, pod.name, 1, 0, "no", 0, 0, NO_CONTROLLER)
            for pod in self.disruption.evicted_bare_pods
            if namespace in (None, pod.namespace)
        }

    def list_failing_workloads(self) -> list[WorkloadForecast]:
        return [outcome for outcome in (*self.outcomes.values(), *self.lost_pods.values()) if outcome.outcome != "fits"]

    def find_next_nodes(self) -> dict[Pod, str | None]:
        """For each evicted pod, the node on which its replacement lands in the likeliest order, if any."""
        run = self._forecast.likeliest_run
        replacements = self.disruption.replacements
        landings = {}
        for group, state in run.states.items():
            for pod, node in state.placements + state.competing_placements:
                landings[pod] = run.cluster.nodes[node].name
            if group.always_resumes_rollout and state.finished:
                # An old pod needs no replacement: the new pod that waited for its volume takes its place.
                for _, replacement in group.evictions:
                    for attachment in volumes.list_attachments(run.cluster, replacement):
                        landings.setdefault(replacement, attachment.node_name)
        return {pod: landings.get(replacements.get(pod, pod)) for pod in self.disruption.evicted_pods}

    def find_missing_replacements(self, next_nodes: Mapping[Pod, str | None]) -> MissingReplacements:
        """Looks at every namespace. A replacement for which the autoscaler adds a node is only late."""
        lost, doubtful = set(self.disruption.evicted_bare_pods), set[Pod]()
        for group in self._groups:
            pods = sorted((pod for pod, _ in group.evictions), key=lambda pod: next_nodes[pod] is not None)
            if not pods:
                continue
            outcome = self._forecast.judge(group)
            if outcome.outcome == "no":
                lost.update(pod for pod in pods if next_nodes[pod] is None)
            elif outcome.outcome in ("tight", "unknown"):
                doubtful.update(pods[: outcome.wanted - outcome.fewest])
            if group.ordered:
                doubtful.update(filter(self._waits_for_earlier_pod, pods))
        return MissingReplacements(lost, doubtful - lost)

    def _waits_for_earlier_pod(self, pod: Pod) -> bool:
        """An ordered StatefulSet creates a pod only while all those before it are ready."""
        unready = (sibling for sibling in self._view.cluster.siblings_of(pod) if not sibling.is_ready)
        return any((read_ordinal(sibling) or 0) < (read_ordinal(pod) or 0) for sibling in unready)

    def find_failing_restarts(self) -> Iterator[FailingRestart]:
        """Restarts each workload alone, and counts it only if it would have fared better before the change."""
        for group, replacements in self.disruption.build_restart_groups():
            if self.namespace not in (None, group.namespace):
                continue
            old_pods = list(replacements)
            restart = Forecast(self._view, self._forecast.likeliest_run.cluster.with_pods(removed=old_pods), [group], 0)
            outcome = restart.judge(group)
            if outcome.outcome == "fits":
                continue
            unchanged = Forecast(self._view, self._view.cluster.with_pods(removed=old_pods), [group], 0)
            if unchanged.judge(group).most > outcome.most:
                yield FailingRestart(group, outcome, partial(self._build_cluster_after, restart, old_pods))

    def build_cluster_after(self) -> ClusterAfter:
        return self._build_cluster_after(self._forecast, [])

    def _build_cluster_after(self, forecast: Forecast, restarted_pods: list[Pod]) -> ClusterAfter:
        nodes = self._view.cluster.nodes
        gone: list[ApiObject] = [nodes[node] for node in positions_in(self.disruption.node_changes.removed)]
        gone += [*self.disruption.removed_pods, *restarted_pods]
        return ClusterAfter(self._view, forecast.likeliest_run, gone)
