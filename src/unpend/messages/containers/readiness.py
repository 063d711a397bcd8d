"""Says why a container that is running, or a pod whose containers are ready, is not ready."""

from unpend.catalog.causes import containers as causes
from unpend.messages.containers.container import ContainerFailure, PodContainer, ProbeKind
from unpend.messages.containers.probes import list_probe_failures, report_on_probe
from unpend.model.meta import find_condition
from unpend.model.objects.pods import Pod
from unpend.text.english import format_list, format_quote, join_sentences

# The controllers that set well-known readiness gates, by how the name of the gate starts.
_GATE_OWNERS = {
    "target-health.elbv2.k8s.aws/": "the AWS Load Balancer Controller",
    "target-health.alb.ingress.k8s.aws/": "the AWS ALB Ingress Controller",
    "cloud.google.com/load-balancer-neg-ready": "GKE's controller of network endpoint groups",
    "application-networking.k8s.aws/": "the AWS Gateway API Controller",
    "InPlaceUpdateReady": "OpenKruise",
    "KruisePodReady": "OpenKruise",
}


def find_unpassed_probe(container: PodContainer) -> ProbeKind | None:
    """The probe that a running container which is not ready waits for. Readiness is tried only after startup."""
    started = container.status.started
    has_tried_readiness = bool(list_probe_failures(container, "readiness"))
    if container.spec.startup_probe and not (has_tried_readiness if started is None else started):
        return "startup"
    return "readiness" if container.spec.readiness_probe or has_tried_readiness else None


def explain_unready_container(container: PodContainer) -> ContainerFailure:
    kind = find_unpassed_probe(container)
    if kind is None:
        clause = f"{container.title} runs and is not ready, although it has no readiness probe"
        brief = f"{container.name} is not ready"
        return ContainerFailure(causes.CONTAINERS_UNREADY.code, clause, brief, verdict="unready", log="current")
    report = report_on_probe(container, kind)
    is_failing = kind == "readiness" and list_probe_failures(container, kind)
    state = "fails its readiness probe" if is_failing else f"has not passed its {kind} probe"
    return ContainerFailure(
        (causes.STARTUP_PROBE if kind == "startup" else causes.READINESS_PROBE).code,
        f"{container.title} runs, but {state}",
        f"{container.name} {state}",
        report.advice,
        report.detail,
        verdict="unready",
        log="current",
        remedies=report.remedies,
        probe=kind,
    )


def explain_readiness_gates(pod: Pod) -> ContainerFailure | None:
    """None if every gate is open. Ask only once the containers are ready, since a gate's controller waits for that."""
    gates = [gate.condition_type for gate in pod.spec.readiness_gates]
    closed = [gate for gate in gates if not find_condition(pod.status.conditions, gate, "True")]
    if not closed:
        return None
    gate = closed[0]
    owner = next((owner for prefix, owner in _GATE_OWNERS.items() if gate.startswith(prefix)), "")
    controller = owner or "the controller that owns the gate"
    if condition := find_condition(pod.status.conditions, gate):
        state = f"is {condition.status}"
        reason = format_quote(": ".join(filter(None, (condition.reason, condition.message))))
        detail = f"The reason from {controller}: {reason}." if reason else ""
        advice = f"Repair what {controller} waits for, such as a load balancer's own health check."
    else:
        state = "has not been set"
        detail = f"That is up to {controller}."
        advice = (
            "Check that this controller runs, and read its log. A pod's gates never change, so if this one names "
            "something that is gone, such as a target group, only a new pod can become ready."
        )
    others = f"It also waits for {format_list(closed[1:])}." if closed[1:] else ""
    return ContainerFailure(
        causes.READINESS_GATE.code,
        f"its containers are ready, but its readiness gate {gate} {state}",
        f"a readiness gate {state}",
        advice,
        join_sentences(detail, others),
        verdict="unready",
    )
