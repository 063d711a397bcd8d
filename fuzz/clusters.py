"""The sound clusters that the fuzzer damages: the demos, and small ones with the kinds that those lack."""

import json
from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from pathlib import Path

from tests.support import admission_builders, operator_builders, quota_builders
from tests.support.builders import api_object, container, node, owned_by, timestamp, workload
from tests.support.container_builders import container_event, ended, http_probe, ready_node
from tests.support.operator_builders import custom_resource, made_by
from tests.support.revision_builders import CRASHING, NO_IMAGE, UNSCHEDULED, WELL, revision, rollout
from tests.support.suggestion_builders import failing_workload

DEMOS = Path(str(files("unpend") / "demo_clusters"))
_RESOURCES = {"requests": {"cpu": "1", "memory": "1Gi"}, "limits": {"memory": "1Gi"}}
_MISSPELT = {"nodeSelector": {"pool": "dtaa"}}


@cache
def load_demo_clusters() -> list[list[dict]]:
    return [json.loads(path.read_text())["items"] for path in sorted(DEMOS.glob("*.json"))]


@cache
def build_small_clusters() -> list[list[dict]]:
    """Each has a stuck workload, for which unpend has a fix or a suggestion."""
    clusters = [
        *_build_rollouts(),
        *_build_operators(),
        *_build_failing_containers(),
        *_build_strict_namespaces(),
        _build_autoscaled_workload(),
        _build_job_pile(),
    ]
    # The builders share mappings between objects, and damage to one must leave the others alone.
    return json.loads(json.dumps(clusters))


def _build_rollouts() -> Iterator[list[dict]]:
    old = revision(WELL, env=[{"name": "MODE", "value": "on"}], ports=[{"containerPort": 80}])
    yield rollout("Deployment", old, revision(UNSCHEDULED, memory="512Gi"))
    yield rollout("StatefulSet", old, revision(CRASHING, tag="2", args=["--fast"]))
    yield rollout("DaemonSet", old, revision(NO_IMAGE, tag="2"))


def _build_operators() -> Iterator[list[dict]]:
    """Two kinds that a profile describes, and one whose fields have to be inferred."""
    placement = _MISSPELT | {"tolerations": [operator_builders.OTHER_TOLERATION]}
    pod_spec = placement | {"containers": [container("prometheus", resources=_RESOURCES)]}
    for resource, kind in (
        (operator_builders.prometheus(resources=_RESOURCES, **pod_spec), "StatefulSet"),
        (operator_builders.postgres(affinity=placement, resources=_RESOURCES), "Pod"),
        (custom_resource("example.invalid/v1", "Shop", groups=[{"template": {"spec": pod_spec}}]), "Deployment"),
    ):
        yield [*operator_builders.NODES, resource, *made_by(resource, kind, **pod_spec)]


def _build_failing_containers() -> Iterator[list[dict]]:
    app = {"resources": _RESOURCES, "livenessProbe": http_probe(), "ports": [{"containerPort": 9090}]}
    events = [
        container_event("Unhealthy", "Liveness probe failed: dial tcp 10.0.0.7:8080: connect: connection refused"),
        container_event("Killing", "Container app failed liveness probe, will be restarted"),
    ]
    yield [ready_node(), *failing_workload(ended(137, after=40), app), *events]
    yield [ready_node(), *failing_workload(ended(137, reason="OOMKilled"), app, kind="StatefulSet")]

    app = {"securityContext": {"runAsUser": 1000}, "volumeMounts": [{"name": "data", "mountPath": "/data"}]}
    settings = {
        "securityContext": {"sysctls": [{"name": "net.ipv4.tcp_syncookies", "value": "1"}]},
        "volumes": [{"name": "data", "emptyDir": {"sizeLimit": "1Gi"}}],
    }
    last_run = ended(message="listen tcp :80: bind: permission denied")
    yield [ready_node(), *failing_workload(last_run, app, **settings)]


def _build_strict_namespaces() -> Iterator[list[dict]]:
    annotations = {
        admission_builders.SELECTOR: "pool=data",
        "scheduler.alpha.kubernetes.io/defaultTolerations": json.dumps([operator_builders.TOLERATION]),
    }
    spec = admission_builders.restricted_spec(allowPrivilegeEscalation=True)
    spec["containers"][0]["ports"] = [{"containerPort": 80}]
    yield [
        *operator_builders.OPEN_NODES,
        admission_builders.namespace("restricted", version="v1.30", annotations=annotations),
        *workload("Deployment", replicas=2, on="a", pending=0, pod_spec=spec),
        admission_builders.refusal(),
    ]
    yield [
        node("a"),
        quota_builders.quota({"requests.cpu": ("1", "1"), "limits.memory": ("0", "4Gi")}),
        quota_builders.limit_range(max={"cpu": "2"}, maxLimitRequestRatio={"cpu": "4"}),
        *workload("Deployment", pending=0, requests={"cpu": "500m"}),
        quota_builders.refusal(quota_builders.exceeded("requests.cpu")),
    ]


def _build_autoscaled_workload() -> list[dict]:
    target = {"kind": "Deployment", "name": "p"}
    metric = {"name": "cpu", "target": {"type": "Utilization", "averageUtilization": 70}}
    spec = {"scaleTargetRef": target, "maxReplicas": 10, "metrics": [{"type": "Resource", "resource": metric}]}
    status = {"currentMetrics": [{"resource": {"name": "cpu", "current": {"averageUtilization": 30}}}]}
    policy = {"containerPolicies": [{"containerName": "*", "controlledResources": ["memory"]}]}
    return [
        node("a", allocatable={"cpu": "3920m"}),
        *workload("Deployment", replicas=4, on="aaa", requests={"cpu": "1"}),
        api_object("HorizontalPodAutoscaler", "p", "shop", spec=spec, status=status) | {"apiVersion": "autoscaling/v2"},
        custom_resource("autoscaling.k8s.io/v1", "VerticalPodAutoscaler", targetRef=target, resourcePolicy=policy),
    ]


def _build_job_pile() -> list[dict]:
    objects = list(operator_builders.OPEN_NODES)
    for minute in (1, 2):
        job, *pods = workload("Job", f"p-{minute}", pod_spec=_MISSPELT)
        job["metadata"] |= owned_by("CronJob", "send") | {"creationTimestamp": timestamp(minute)}
        objects += [job, *pods]
    spec = {"schedule": "* * * * *", "jobTemplate": {"spec": {"template": job["spec"]["template"]}}}
    return [*objects, api_object("CronJob", "send", "shop", spec=spec)]
