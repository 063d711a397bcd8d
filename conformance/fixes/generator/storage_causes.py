"""Volume claims, and the causes that lie in their storage classes."""

from conformance.builders.workloads import Workload, make_storage_class
from conformance.fixes.generator.background import DEFAULT_CLASS
from conformance.fixes.generator.scenario import Draft
from conformance.objects import make, name_of, of_kind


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


def use_wrong_storage_class(draft: Draft, workload: Workload) -> None:
    classes = {name_of(storage_class): storage_class for storage_class in of_kind("StorageClass", draft.setup)}
    match draft.dice.weighted({"absent": 3, "misspelt": 2, "no default": 2, "no driver": 1, "no volumes": 1}):
        case "absent":
            name = draft.dice.choice(("gp2", "managed-premium", "longhorn"))
        case "misspelt":
            name = "standart"
        case "no default":
            name = None
            classes["standard"]["metadata"]["annotations"].pop(DEFAULT_CLASS, None)
        case "no driver":
            name = "nfs"
            classes[name] = make_storage_class(name, "nfs.csi.example.com", "Immediate")
        case _:
            name = "local-storage"
            classes[name] = make_storage_class(name, "kubernetes.io/no-provisioner")
    draft.setup += [storage_class for storage_class in classes.values() if storage_class not in draft.setup]
    add_storage(draft, workload, name)
    draft.earlier_revisions.pop(workload.name, None)  # claim templates cannot change
