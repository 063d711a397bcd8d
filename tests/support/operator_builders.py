"""Custom resources, and what their operators make of them."""

from tests.support.builders import api_object, container, node, pod, taint, workload

TOLERATION = {"key": "team", "operator": "Equal", "value": "a", "effect": "NoSchedule"}
OTHER_TOLERATION = {"key": "other", "operator": "Exists"}
NODES = [node("a", {"pool": "data"}, taints=[taint("team", "a")])]
OPEN_NODES = [node("a", {"pool": "data"})]


def custom_resource(api_version, kind, name="main", meta=None, **spec):
    return api_object(kind, name, "shop", meta, spec=spec) | {"apiVersion": api_version}


def controlled_by(resource):
    owner = {key: resource[key] for key in ("apiVersion", "kind")} | {"controller": True}
    return {"ownerReferences": [owner | {key: resource["metadata"][key] for key in ("name", "uid")}]}


def made_by(resource, kind, name="p", labels=None, **pod_spec):
    """The workload that the resource's operator makes, with one waiting pod; or that pod alone."""
    pod_spec = {"containers": [container()]} | pod_spec
    if kind == "Pod":
        return [pod(name, labels=labels, meta=controlled_by(resource), **pod_spec)]
    controller, *others = workload(kind, name, pod_spec=pod_spec)
    controller["metadata"] |= controlled_by(resource)
    # The pods share this mapping with the template.
    controller["spec"]["template"]["metadata"]["labels"].update(labels or {})
    return [controller, *others]


def prometheus(meta=None, **spec):
    return custom_resource("monitoring.coreos.com/v1", "Prometheus", meta=meta, replicas=1, **spec)


def postgres(**spec):
    return custom_resource("postgresql.cnpg.io/v1", "Cluster", instances=1, **spec)
