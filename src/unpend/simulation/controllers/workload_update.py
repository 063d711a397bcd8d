"""A workload as it is, and as it is about to be."""

from collections.abc import Collection
from typing import NamedTuple, Self

from unpend.cluster.cluster import Cluster
from unpend.model.documents import to_document
from unpend.model.objects.pods import Pod
from unpend.model.objects.workloads import PodController
from unpend.model.patches import value_at
from unpend.simulation.admission import limit_ranges
from unpend.simulation.controllers.fix_target import FixTarget, RawObject
from unpend.simulation.controllers.revisions import drop_outdated_pods

MAX_SIMULATED_REPLICAS = 1000


class WorkloadUpdate(NamedTuple):
    """What a controller is faced with. A workload that is new is its own target, with no pods."""

    target: FixTarget
    updated: PodController
    # None if the template stays as it is.
    new_template: RawObject | None = None
    # Pods that are deleted by hand at the same time, and that the controller then creates again.
    deleted_pods: Collection[Pod] = ()

    @classmethod
    def from_objects(cls, target: FixTarget, updated: PodController, deleted_pods: Collection[Pod] = ()) -> Self:
        current = target.subject
        template = None
        if isinstance(current, PodController) and updated.spec.template != current.spec.template:
            template = value_at(to_document(updated), target.template_path)
        return cls(target, updated, None if template == target.template else template, deleted_pods)

    def find_pods_awaiting_rollout(self) -> set[Pod]:
        """A StatefulSet's or a DaemonSet's pods that a rollout under way has yet to replace, if the template stays."""
        if self.new_template is not None or self.updated.spec.update_strategy.type == "OnDelete":
            return set()
        target = self.target
        return set(target.pods).difference(drop_outdated_pods(target.cluster, target.subject, target.pods))

    def build_new_pod(self, cluster: Cluster) -> Pod:
        """A pod of the updated template. Raises AdmissionError if it would be refused."""
        if self.new_template is None:
            return self.build_old_pod(cluster)
        return self.target.build_pod(cluster, self.new_template or self.target.template)

    def build_old_pod(self, cluster: Cluster) -> Pod:
        """A pod of the template as it is. Raises AdmissionError if it would be refused."""
        if observed := self.target.observed_pod:
            return limit_ranges.with_defaults(cluster, self.target.build_replacement(cluster, observed))
        return self.target.build_pod(cluster, self.target.template)
