"""The end of a forecast as a cluster like any other, so that it is diagnosed and fixed like any other."""

from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from unpend.model.fixes import Reference
from unpend.model.kinds import REQUIRED_KINDS
from unpend.model.meta import ApiObject, ObjectMeta
from unpend.model.objects.nodes import Node
from unpend.model.objects.pods import Pod, PodStatus
from unpend.model.objects.policies import ResourceQuota
from unpend.model.objects.workloads import REVISION_ANNOTATION, Deployment, PodController, ReplicaSet
from unpend.simulation import binding
from unpend.simulation.admission import quotas
from unpend.simulation.controllers.revisions import SIMULATED_REVISION, list_revisions
from unpend.simulation.replica_group import ReplicaGroup
from unpend.simulation.sample import SampledRun
from unpend.view import ClusterView


class ClusterAfter:
    """Gives the simulated pods names and owners, and indexes them with the rest of the cluster."""

    def __init__(
        self, view: ClusterView, run: SampledRun, gone: Sequence[ApiObject] = (), *, undone: Iterable[ReplicaGroup] = ()
    ) -> None:
        """The groups of `undone` are as if their controllers had just made their pods, and none were placed."""
        self.run = run
        self.undone = set(undone)
        self.unscheduled_pods: dict[ReplicaGroup, list[Pod]] = {}
        # The namespace and name of each pod that exists only in the forecast, or is on another node there.
        self.simulated_pods: set[tuple[str, str]] = set()
        self._before = run.scheduler.cluster
        self._stored: list[ApiObject] = []

        deleted = [*gone, *run.preemption_victims]
        for group, state in run.states.items():
            self._store_new_pods(group)
            self._store_old_pods(group)
            if group not in self.undone:
                deleted += state.deleted
        for group in run.admission_errors:
            self._store_workload(group)
            if group in self.undone and group.subject and group.kind in ("StatefulSet", "DaemonSet"):
                # Its rollout deletes a pod before it meets the refusal.
                deleted += self._before.pods_of(group.subject)[-1:]
        self._stored += self._list_daemon_pods_of_new_nodes()
        removed_nodes = {item.name for item in gone if isinstance(item, Node)}
        changed = run.cluster.list_changed_objects()
        changed = [item for item in changed if not (isinstance(item, Node) and item.name in removed_nodes)]
        cluster = self._before.rebuild_with([*changed, *self._stored], deleted)

        namespaces = {group.namespace for group in run.states if group.subject}
        touched_quotas = [quota for quota in cluster.all(ResourceQuota) if quota.namespace in namespaces]
        recounted = [quotas.with_recounted_usage(cluster, quota) for quota in touched_quotas]
        self.view = view.with_cluster(cluster.with_objects(recounted))

    def is_new(self, reference: Reference) -> bool:
        """Whether the object did not exist before the change."""
        kind = REQUIRED_KINDS.get(reference.kind)
        return kind is None or not self._before.get(kind.type, reference.name, reference.namespace or "")

    def is_live(self, pod: Pod) -> bool:
        """Whether this very pod was read from the cluster."""
        return self._before.get(Pod, pod.name, pod.namespace) is pod

    def _store_new_pods(self, group: ReplicaGroup) -> None:
        state = self.run.states[group]
        controller = self._store_workload(group)
        nodes: list[tuple[Pod, int | None]] = [*state.placements, *((pod, None) for pod in state.pending)]
        for number, (pod, node) in enumerate(nodes, 1):
            stored = pod
            if not self.is_live(pod):
                stored = Pod(_name_new_pod(pod, group, controller, number), spec=pod.spec, status=PodStatus())
                self.simulated_pods.add((stored.namespace, stored.name))
            if node is None or group in self.undone:
                self.unscheduled_pods.setdefault(group, []).append(stored)
            else:
                stored = binding.bind_pod(stored, self.run.cluster, node)
            self._stored.append(stored)

    def _store_old_pods(self, group: ReplicaGroup) -> None:
        """Stores those pods of a Deployment's older revisions that the simulation has created or moved."""
        state = self.run.states[group]
        if group in self.undone:
            pods: Iterable[Pod | None] = self.run.added_old_pods[group]
        else:
            pods = state.old_available + state.old_unavailable
        for pod in pods:
            if pod and pod not in state.old_not_created and not self.is_live(pod):
                self._stored.append(pod)
                self.simulated_pods.add((pod.namespace, pod.name))

    def _store_workload(self, group: ReplicaGroup) -> PodController | None:
        """Returns what controls the workload's new pods."""
        workload = group.subject
        if not isinstance(workload, PodController):
            return None
        self._stored.append(workload)
        if not isinstance(workload, Deployment):
            return workload
        live = self._before.get(Deployment, workload.name, workload.namespace)
        revisions = list_revisions(self._before, live) if live else []
        if live and revisions and live.spec.template == workload.spec.template:
            return revisions[0]
        metadata = ObjectMeta(
            f"{workload.name}-new",
            workload.namespace,
            annotations={REVISION_ANNOTATION: str(SIMULATED_REVISION)},
            owner_references=workload.references_as_owner,
        )
        replica_set = ReplicaSet(metadata, spec=workload.spec)
        self._stored.append(replica_set)
        return replica_set

    def _list_daemon_pods_of_new_nodes(self) -> Iterator[Pod]:
        cluster = self.run.cluster
        for node in range(len(self._before.nodes), len(cluster.nodes)):
            for pod in cluster.assigned_pods.on_node(node):
                if pod.controller and pod.controller.kind == "DaemonSet":
                    yield replace(pod, metadata=replace(pod.metadata, name=f"{pod.name}-{pod.spec.node_name}"))


def _name_new_pod(pod: Pod, group: ReplicaGroup, controller: PodController | None, number: int) -> ObjectMeta:
    if controller is None:
        return pod.metadata
    # A pod with ephemeral claims has a name already, which its claims repeat and which is also its uid.
    has_own_name = group.kind == "StatefulSet" or pod.metadata.uid == pod.name
    name = pod.name if has_own_name else f"{group.name}-new-{number}"
    return replace(pod.metadata, name=name, owner_references=controller.references_as_owner, creation_timestamp=None)
