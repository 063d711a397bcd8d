"""Reads the earlier templates of StatefulSets and DaemonSets, but only in namespaces where one of them is not well."""

from unpend.cluster.inventory import Inventory
from unpend.model.kinds import CONTROLLER_REVISION_KIND
from unpend.model.objects.pods import Pod
from unpend.model.objects.workloads import DaemonSet, PodController, StatefulSet
from unpend.sources.api.client import ApiClient
from unpend.sources.api.optional_resources import read_optional_kind

# For more than these, one list of the whole cluster is quicker.
_MAX_NAMESPACES = 4


def read_controller_revisions(api: ApiClient, inventory: Inventory, namespace: str | None) -> None:
    """Adds to the inventory, and never fails. `namespace` is the one asked about, or None for all."""
    workloads = (*inventory.all(StatefulSet), *inventory.all(DaemonSet))
    if not workloads:
        return
    unwell_owners = {
        (pod.namespace, pod.controller.name) for pod in inventory.all(Pod) if not pod.is_plainly_well and pod.controller
    }
    namespaces = {
        workload.namespace
        for workload in workloads
        if (workload.namespace, workload.name) in unwell_owners or _lacks_ready_pods(workload)
    }
    if namespace is not None:
        namespaces &= {namespace}
    if len(namespaces) > _MAX_NAMESPACES:
        read_optional_kind(api, inventory, CONTROLLER_REVISION_KIND)
        return
    for name in sorted(namespaces):
        read_optional_kind(api, inventory, CONTROLLER_REVISION_KIND, name)


def _lacks_ready_pods(workload: PodController) -> bool:
    if isinstance(workload, DaemonSet):
        status = workload.status
        # With a surge, all the old pods stay ready while a rollout is stuck.
        is_rolling = (
            workload.metadata.generation > 1 and status.updated_number_scheduled < status.desired_number_scheduled
        )
        return is_rolling or status.number_ready < status.desired_number_scheduled
    return workload.status.ready_replicas < workload.spec.replicas
