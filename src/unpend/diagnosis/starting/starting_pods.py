"""The finding for a pod that has a node, but does not start."""

from unpend.catalog.causes import starting as causes
from unpend.cluster.cluster import Cluster
from unpend.diagnosis import node_health, typos
from unpend.diagnosis.causes import Cause, DescribedBlocker, SharedCause
from unpend.diagnosis.findings import Finding, is_recent, make_finding
from unpend.diagnosis.starting.reported_failures import IMAGE_REASONS, advise_reading_log, list_reported_failures
from unpend.diagnosis.starting.start_failures import StartFailure
from unpend.messages.parsing import parse_single_reason
from unpend.model.meta import find_condition
from unpend.model.objects.events import Event
from unpend.model.objects.nodes import Node
from unpend.model.objects.pods import Pod
from unpend.model.objects.storage import PersistentVolumeClaim
from unpend.scheduling.blockers import UntoleratedTaint
from unpend.scheduling.volume_claims import list_pod_claims
from unpend.text.english import format_quote
from unpend.text.notes import Note
from unpend.view import ClusterView

_CANNOT_START_REASONS = (*IMAGE_REASONS, "CreateContainerConfigError", "CreateContainerError")


def has_unstartable_container(pod: Pod) -> bool:
    """A Running pod may have one too, after an edit of its image or a restart."""
    for status in pod.status.container_statuses + pod.status.init_container_statuses:
        if status.state.waiting and status.state.waiting.reason in _CANNOT_START_REASONS:
            return True
    return False


def diagnose_starting_pod(view: ClusterView, pod: Pod) -> Finding | None:
    """None while the pod is starting as pods do."""
    cluster = view.cluster
    failures = list_reported_failures(view, pod)
    if not failures and _has_just_progressed(cluster, pod):
        return None
    if node_failure := _find_node_failure(view, pod):
        failures.insert(0, node_failure)
    failures = failures or [_find_unreported_failure(view, pod)]

    main = failures[0]
    cause = Cause(
        f"It is on {pod.spec.node_name}, but {main.clause}.",
        key=main.replica_key or main.clause,
        shared=SharedCause(main.shared_cause, is_complete=False) if main.shared_cause else None,
        code=main.cause_code,
        brief=main.brief,
    )
    blockers = dict.fromkeys(DescribedBlocker(failure.code, failure.clause) for failure in failures)
    slips = typos.explain_quantity_typos(view, pod)
    # The advice on a limit that is too low is about its unit too, but has no figures.
    advised = [failure for failure in failures if not (slips and failure.cause_code == "memory-limit-too-low")]
    notes = [*slips, *(failure.advice for failure in advised if failure.advice)]
    return make_finding(cluster, pod, "starting", cause).with_blockers(blockers).with_notes(dict.fromkeys(notes))


def _has_just_progressed(cluster: Cluster, pod: Pod) -> bool:
    """Whether it has only just got its node, or got through an init container."""
    scheduled = find_condition(pod.status.conditions, "PodScheduled", "True")
    scheduled_at = scheduled.last_transition_time if scheduled else None
    endings = filter(None, (status.state.terminated for status in pod.status.init_container_statuses))
    moments = [scheduled_at or pod.metadata.creation_timestamp, *(ending.finished_at for ending in endings)]
    return any(is_recent(cluster, moment) for moment in moments)


def _find_node_failure(view: ClusterView, pod: Pod) -> StartFailure | None:
    cluster = view.cluster
    node = cluster.get(Node, pod.spec.node_name)
    if node is None:
        return None if cluster.why_nodes_unknown else _describe_missing_node(view)
    # A pod on the host's network needs no network plugin, and often is that plugin.
    if pod.spec.host_network and node_health.lacks_network(node):
        return None
    for taint in node.spec.taints:
        problem = node_health.node_problem_of(UntoleratedTaint(taint))
        if problem and problem.condition_type == "Ready":
            return StartFailure(
                f"that node {node_health.describe_node_problem(node, problem)}",
                advice=node_health.advise_on_node_problem(view, node, problem),
                shared_cause=cluster.cached(node_health.summarize_node_problem, problem).sentence,
                cause_code=_choose_node_cause_code(cluster, node),
                brief=f"its node {node.name} is not ready",
            )
    return None


def _describe_missing_node(view: ClusterView) -> StartFailure:
    code = causes.NO_SUCH_NODE.code
    if view.origin.is_live:
        return StartFailure("there is no such node", cause_code=code, brief="its node does not exist")
    advice = Note("The dump may lack that node. If the node is really gone, Kubernetes deletes the pod within minutes.")
    return StartFailure(
        "the dump has no such node", advice=advice, cause_code=code, brief="its node is not in the dump"
    )


def _choose_node_cause_code(cluster: Cluster, node: Node) -> str:
    """The code that the message of the node's condition has by itself, so that `decode` gives the same."""
    from unpend.catalog.causes.stalled import NODE_UNREACHABLE

    if node.name in cluster.cached(node_health.find_silent_node_names):
        return NODE_UNREACHABLE.code
    ready = find_condition(node.status.conditions, "Ready")
    reason = parse_single_reason(ready.message) if ready else None
    meaning = reason.explain() if reason else None
    return meaning.cause_code if meaning else causes.NODE_NOT_READY.code


def _find_unreported_failure(view: ClusterView, pod: Pod) -> StartFailure:
    """For a pod of which no container and no event reports a failure."""
    return _find_volume_failure(view, pod) or _find_unfinished_work(view, pod) or _describe_silence(view, pod)


def _find_volume_failure(view: ClusterView, pod: Pod) -> StartFailure | None:
    if not pod.claim_names:
        return None
    from unpend.diagnosis.starting import attachments

    if attach_failures := attachments.find_attach_failures(view, pod):
        return attach_failures[0]
    for pod_claim in list_pod_claims(view.cluster, pod):
        claim = pod_claim.claim
        if claim is None:
            if not view.cluster.why_unread_or_omitted(PersistentVolumeClaim, pod.namespace):
                clause = f"its claim {pod_claim.name} does not exist"
                return StartFailure(clause, "volume-claim-missing", cause_code="volume-claim-missing", brief=clause)
        elif pod_claim.waits_for_first_consumer and not claim.selected_node:
            return StartFailure(
                f"its claim {pod_claim.name} waits for the scheduler to choose a node, which nodeName bypasses",
                "volume-provisioning",
                Note("Pin the pod with a nodeSelector in place of nodeName."),
                cause_code=causes.CLAIM_BYPASSES_SCHEDULER.code,
                brief="nodeName keeps its claim from binding",
            )
        elif not claim.spec.volume_name:
            return attachments.explain_claim_without_volume(view, claim)
    return None


def _find_unfinished_work(view: ClusterView, pod: Pod) -> StartFailure | None:
    if running := [status.name for status in pod.status.init_container_statuses if status.state.running]:
        name = running[-1]
        is_sidecar = any(container.is_sidecar and container.name == name for container in pod.spec.init_containers)
        state = "has not passed its startup probe" if is_sidecar else "is still running"
        return StartFailure(
            f"its init container {name} {state}",
            advice=advise_reading_log(view, pod, name),
            cause_code=causes.INIT_CONTAINER_RUNNING.code,
            brief=f"init container {name} {state}",
        )
    events = view.cluster.events_of(pod)
    if hooked := _find_container_in_hook(pod, events):
        return StartFailure(
            f"the postStart hook of its container {hooked} has not returned",
            advice=Note(
                "Make lifecycle.postStart end, or give it a time limit. Until it does, the container runs unreported, "
                "its log cannot be read, and the containers after it are not started."
            ),
            cause_code=causes.HOOK_RUNNING.code,
            brief=f"{hooked}'s postStart hook has not returned",
        )
    if events and events[0].reason == "Pulling":
        return StartFailure(
            f"the node is still at work: {format_quote(events[0].text)}",
            cause_code=causes.STILL_PULLING.code,
            brief="its image is still being pulled",
        )
    return None


def _find_container_in_hook(pod: Pod, events: list[Event]) -> str | None:
    """The kubelet writes the event `Started` before it runs the hook, and updates the pod's status only after it."""
    started = {event.container_name for event in events if event.reason == "Started"}
    waiting = {status.name for status in pod.status.container_statuses if status.state.waiting}
    hooked = [item.name for item in pod.spec.containers if item.lifecycle and item.lifecycle.post_start]
    return next((name for name in reversed(hooked) if name in started & waiting), None)


def _describe_silence(view: ClusterView, pod: Pod) -> StartFailure:
    if pod.status.phase == "Unknown":
        return StartFailure(
            "the kubelet there has stopped reporting on it",
            cause_code=causes.NODE_NOT_READY.code,
            brief="its kubelet has stopped reporting",
        )
    if why_unread := view.cluster.why_unread(Event, pod.namespace):
        clause = f"it has not started, and the events that would say why are unseen: {why_unread}"
    elif not pod.status.container_statuses:
        clause = "the kubelet there has not reported on it"
    else:
        clause = "its containers have not started, and no event says why"
    describe = view.origin.build_kubectl_command("describe", "pod", pod.name, namespace=pod.namespace)
    return StartFailure(
        clause,
        advice=Note("Read the kubelet's log, and:", describe),
        cause_code=causes.NOT_STARTED.code,
        brief="has not started, and nothing says why",
    )
