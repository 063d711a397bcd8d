"""Volume claims, and the causes that lie in their storage classes."""

from conformance.builders.workloads import Workload, make_storage_class
from conformance.control_plane.kubelet import DRIVER
from conformance.fixes.generator.background import DEFAULT_CLASS
from conformance.fixes.generator.scenario import Draft
from conformance.objects import ZONE, make, name_of, of_kind


def add_storage(draft: Draft, workload: Workload, class_name: str | None) -> None:
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "10Gi"}}}
    if class_name:
        spec["storageClassName"] = class_name
    workload.mount("data")
    if workload.kind == "StatefulSet":
        workload.spec_fields["volumeClaimTemplates"] = [{"metadata": {"name": "data"}, "spec": spec}]
    else:
        workload.replicas = 1  # the volume attaches to one node
        claim = make("PersistentVolumeClaim", f"{workload.name}-data", workload.namespace, spec=spec)
        workload.pod_spec["volumes"] = [{"name": "data", "persistentVolumeClaim": {"claimName": name_of(claim)}}]
        draft.add_late(claim)


def add_volume_in_zone(draft: Draft, workload: Workload, zone: str) -> None:
    """Gives the workload's first pod a claim that is bound already."""
    add_storage(draft, workload, "standard")
    draft.earlier_revisions.pop(workload.name, None)  # claim templates cannot change
    claim_name = f"data-{workload.name}-0" if workload.kind == "StatefulSet" else f"{workload.name}-data"
    volume_name = f"{workload.namespace}-data"
    common = {"accessModes": ["ReadWriteOnce"], "storageClassName": "standard"}
    term = {"matchExpressions": [{"key": ZONE, "operator": "In", "values": [zone]}]}
    volume = common | {
        "capacity": {"storage": "10Gi"},
        "csi": {"driver": DRIVER, "volumeHandle": volume_name},
        "nodeAffinity": {"required": {"nodeSelectorTerms": [term]}},
    }
    claim = common | {"resources": {"requests": {"storage": "10Gi"}}, "volumeName": volume_name}
    draft.add_late(make("PersistentVolume", volume_name, spec=volume))
    draft.add_late(make("PersistentVolumeClaim", claim_name, workload.namespace, spec=claim))


def remove_default_class(draft: Draft, workload: Workload) -> None:
    for storage_class in of_kind("StorageClass", draft.setup):
        storage_class["metadata"].get("annotations", {}).pop(DEFAULT_CLASS, None)
    add_storage(draft, workload, None)
    draft.earlier_revisions.pop(workload.name, None)  # claim templates cannot change


def use_wrong_storage_class(draft: Draft, workload: Workload) -> None:
    classes = {name_of(storage_class): storage_class for storage_class in of_kind("StorageClass", draft.setup)}
    match draft.dice.weighted({"absent": 3, "misspelt": 2, "no default": 2, "no driver": 1, "no volumes": 1}):
        case "absent":
            name = draft.dice.choice(("gp2", "managed-premium", "longhorn"))
        case "misspelt":
            name = "standart"
        case "no default":
            remove_default_class(draft, workload)
            return
        case "no driver":
            name = "nfs"
            classes[name] = make_storage_class(name, "nfs.csi.example.com", "Immediate")
        case _:
            name = "local-storage"
            classes[name] = make_storage_class(name, "kubernetes.io/no-provisioner")
    draft.setup += [storage_class for storage_class in classes.values() if storage_class not in draft.setup]
    add_storage(draft, workload, name)
    draft.earlier_revisions.pop(workload.name, None)  # claim templates cannot change
