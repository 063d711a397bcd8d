"""Builds namespaces with admission settings, and the specs that Pod Security admits."""

from tests.support.builders import api_object, container, event

ENFORCE = "pod-security.kubernetes.io/enforce"
SELECTOR = "scheduler.alpha.kubernetes.io/node-selector"
POD_CONTEXT = {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}}
CONTAINER_CONTEXT = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
_NO_ESCALATION = (
    'allowPrivilegeEscalation != false (container "{}" must set securityContext.allowPrivilegeEscalation=false)'
)


def namespace(level=None, *, version=None, annotations=None):
    labels = {ENFORCE: level, f"{ENFORCE}-version": version}
    labels = {key: value for key, value in labels.items() if value}
    return api_object("Namespace", "shop", meta={"labels": labels, "annotations": annotations or {}})


def restricted_spec(requests=None, **context):
    """A spec that meets `restricted`, unless `context` changes that for its container."""
    containers = [container(requests=requests, securityContext=CONTAINER_CONTEXT | context)]
    return {"securityContext": POD_CONTEXT, "containers": containers}


def refusal(container_name="app", about=("ReplicaSet", "p-1"), level="restricted", minute=0):
    objections = _NO_ESCALATION.format(container_name)
    text = f'Error creating: pods "p-1-x" is forbidden: violates PodSecurity "{level}:latest": {objections}'
    return event("FailedCreate", text, about, minute)


def list_titles(entry):
    return [fix["title"] for fix in entry["fixes"]]
