"""A workload whose one container fails, and what unpend suggests for it."""

from tests.support.builders import container, workload
from tests.support.container_builders import backing_off, started_pod
from unpend.model.patches import apply_patch


def failing_workload(last_run, app, *, kind="Deployment", status=None, template_app=None, **pod_spec):
    """Its pod `p` runs on node a. `app` has the container's fields, and `template_app` those of a changed template."""
    containers = [container(**(app if template_app is None else template_app))]
    *controllers, pod = workload(kind, "web", on=["a"], pod_spec={"containers": containers, **pod_spec})
    name = "web-0" if kind == "StatefulSet" else "p"
    meta = pod["metadata"] | {"name": name, "uid": f"uid-{name}"}
    return [*controllers, started_pod(status or backing_off(last_run), name=name, app=app, meta=meta, **pod_spec)]


def list_suggestions(unpend, path):
    (entry,) = unpend("fix", "-A", "--from", path, "-o", "json").report["pods"]
    assert entry["fixes"] == []
    return entry["suggestions"]


def patch_pod_spec(objects, suggestion):
    """The spec of the workload's template, after the suggestion."""
    (patch,) = [change["patch"] for change in suggestion["changes"] if change["object"]["name"] == "web"]
    return apply_patch(objects[0], patch)["spec"]["template"]["spec"]
