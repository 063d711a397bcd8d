"""A forecast's end as a cluster like any other, so that it is diagnosed and mended like any other."""

from collections.abc import Iterable, Sequence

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
from unpend.simulation.fix_target import read_revision
from unpend.simulation.replica_group import ReplicaGroup
from unpend.simulation.sample import SampledRun
from unpend.view import ClusterView


class ClusterAfter:
    def __init__(
        self, view: ClusterView, run: SampledRun, gone: Sequence[ApiObject] = (), *, undone: Iterable[ReplicaGroup] = ()
    ) -> None:
        """The batches of `undone` are as if their controllers had just made their pods, and nothing were placed."""
        self.run, self.undone = run, set(undone)
        base = run.scheduler.cluster
        self._stored: list[ApiObject] = []
        self.unscheduled_pods: dict[ReplicaGroup, list[Pod]] = {}
        # The pods that exist only in the forecast, or there on another node.
        self.simulated_pods: set[tuple[str, str]] = set()
        deleted = [pod for batch, state in run.states.items() if batch not in self.undone for pod in state.deleted]
        for batch in run.states:
            self._store(batch)
        self._stored += [batch.subject for batch in run.admission_errors if isinstance(batch.subject, PodController)]
        added = [
            pod
            for node in range(len(base.nodes), len(run.cluster.nodes))
            for pod in run.cluster.assigned_pods.on_node(node)
            if pod.controller and pod.controller.kind == "DaemonSet"
        ]
        self._stored += [
            replace(pod, metadata=replace(pod.metadata, name=f"{pod.name}-{pod.spec.node_name}")) for pod in added
        ]
        nodes = {one.name for one in gone if isinstance(one, Node)}
        kept = [one for one in run.cluster.list_changed_objects() if not (isinstance(one, Node) and one.name in nodes)]
        cluster = base.rebuild_with([*kept, *self._stored], [*gone, *deleted, *run.preemption_victims])
        counted = {batch.namespace for batch in run.states if batch.subject}
        recounted = [
            quotas.with_recounted_usage(cluster, one) for one in cluster.all(ResourceQuota) if one.namespace in counted
        ]
        self.view = view.with_cluster(cluster.with_objects(recounted))

    def _store(self, batch: ReplicaGroup) -> None:
        state, cluster = self.run.states[batch], self.run.cluster
        owner = self._maker(batch)
        pairs: list[tuple[Pod, int | None]] = [*state.placements, *((pod, None) for pod in state.pending)]
        for number, (pod, node) in enumerate(pairs, 1):
            known = self.run.scheduler.cluster.get(Pod, pod.name, pod.namespace) is pod
            metadata = pod.metadata
            if owner and not known:
                name = (
                    pod.name
                    if batch.kind == "StatefulSet" or pod.metadata.uid == pod.name
                    else f"{batch.name}-new-{number}"
                )
                metadata = replace(
                    metadata, name=name, owner_references=owner.references_as_owner, creation_timestamp=None
                )
            own = Pod(metadata, spec=pod.spec, status=pod.status if known else PodStatus())
            if node is None or batch in self.undone:
                self.unscheduled_pods.setdefault(batch, []).append(own)
            self._stored.append(own if node is None or batch in self.undone else binding.bind_pod(own, cluster, node))
            self.simulated_pods |= set() if known else {(own.namespace, own.name)}

    def _maker(self, batch: ReplicaGroup) -> PodController | None:
        """Stores the workload, and returns what controls its new pods."""
        subject, base = batch.subject, self.run.scheduler.cluster
        if not isinstance(subject, PodController):
            return None
        self._stored.append(subject)
        if not isinstance(subject, Deployment):
            return subject
        own = [
            one
            for one in base.all(ReplicaSet)
            if one.namespace == subject.namespace and one.controller and one.controller.name == subject.name
        ]
        live = base.get(Deployment, subject.name, subject.namespace)
        if own and live and live.spec.template == subject.spec.template:
            return max(own, key=read_revision)
        metadata = ObjectMeta(
            f"{subject.name}-new",
            subject.namespace,
            annotations={REVISION_ANNOTATION: str(2**31)},
            owner_references=subject.references_as_owner,
        )
        self._stored.append(replica_set := ReplicaSet(metadata, spec=subject.spec))
        return replica_set

    def is_new(self, named: Reference) -> bool:
        known = named.kind in REQUIRED_KINDS and self.run.scheduler.cluster.get(
            REQUIRED_KINDS[named.kind].type, named.name, named.namespace or ""
        )
        return not known
