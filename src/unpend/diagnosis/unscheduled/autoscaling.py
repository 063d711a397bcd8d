"""Whether an autoscaler will help. What it has recorded outranks what is simulated."""

import re
from collections.abc import Iterator
from datetime import timedelta
from typing import NamedTuple

from unpend.catalog.node_labels import INSTANCE_TYPE_LABEL
from unpend.catalog.platforms import managed_platform_of
from unpend.cluster.cluster import Cluster
from unpend.cluster.node_sets import first_position
from unpend.diagnosis.findings import Blocker, Finding, PoolAnswer, SharedCause
from unpend.diagnosis.setting import Setting
from unpend.diagnosis.unscheduled.scale_up import ScaleUpOption, list_scale_up_options
from unpend.messages.parsed import ParsedMessage
from unpend.messages.parsing import parse_message
from unpend.model.objects.events import Event
from unpend.model.objects.pods import Pod
from unpend.pools import karpenter, node_templates
from unpend.pools.node_pools import NodePools
from unpend.simulation import pinning
from unpend.text.english import format_count, format_list, format_quote, lower_first

# After this, cluster-autoscaler gives up on a node, and Karpenter on a NodeClaim.
_PROVISIONING = timedelta(minutes=15)
_STEP = re.compile(r"([^\s/{]{1,200}) (\d+)->(\d+)")
_ABOUT_THE_POOL = ("max-size", "backoff", "no-instance-type")


class AutoscalerEvent(NamedTuple):
    """The autoscaler's newest word on the pod."""

    event: Event
    message: ParsedMessage

    @property
    def topic(self) -> str:
        return self.message.reasons[0].topic if self.message.reasons else ""

    @property
    def autoscaler_name(self) -> str:
        return "Karpenter" if self.message.source == "karpenter" else "The autoscaler"


def find_autoscaler_event(setting: Setting, pod: Pod) -> AutoscalerEvent | None:
    for event in setting.cluster.events_of(pod):
        if (message := parse_message(event.text)) and message.source in ("cluster-autoscaler", "karpenter"):
            return AutoscalerEvent(event, message)
    return None


def reconcile_with_autoscaler_event(setting: Setting, pod: Pod, found: list[ScaleUpOption]) -> list[ScaleUpOption]:
    """Where the simulation says yes and the record says no, the record stands."""
    record = find_autoscaler_event(setting, pod)
    if record is None or (record.topic in ("scale-up", "nominated") and not _failure(setting, record, found)):
        return found
    if failure := _failure(setting, record, found):
        against = [Blocker("backoff", format_quote(failure))]
    else:
        against = [
            Blocker(one.code, f"on record: {format_quote(one.detail)}")
            for one in record.message.reasons
            if one.code in _ABOUT_THE_POOL
        ]
    doubt = [] if against else ["the autoscaler has said that it adds no node"]
    return [
        one._replace(pool_blockers=against, doubts=one.doubts + doubt)
        if one.helps is not False and (one.pool_status.spec.autoscaler or not one.pool_status.is_defined_in_files)
        else one
        for one in found
    ]


def add_autoscaling_answers(setting: Setting, finding: Finding) -> None:
    pod, entry = finding.subject, finding.entry
    if not isinstance(pod, Pod) or pod.spec.node_name or entry.verdict not in ("unschedulable", "unknown"):
        return
    record = find_autoscaler_event(setting, pod)
    found = reconcile_with_autoscaler_event(
        setting, pod, [] if setting.cluster.why_nodes_unknown else list_scale_up_options(setting, pod)
    )
    entry.autoscaling = [PoolAnswer(one.pool_status.spec.name, one.helps, one.blockers) for one in found]
    if coming := _on_its_way(setting, record, found):
        entry.verdict, entry.summary = (
            "provisioning",
            f"Wait: {coming}. Until then {lower_first(entry.summary.partition('. ')[0].rstrip('.'))}.",
        )
        finding.cause, finding.shared = coming, SharedCause(f"Wait: {coming}.")
        return
    entry.advice += [*_advice(setting, pod, record, found), *_unapplied(setting, found)]
    unsized = [
        one.pool_status.spec.name
        for one in found
        if one.helps is None
        and (one.pool_status.spec.count or one.pool_status.spec.unknown_values)
        and not one.pool_status.nodes
    ]
    if unsized and setting.imagined:
        entry.verdict = "unknown"
        doubt = next(one for one in found if one.pool_status.spec.name == unsized[0]).doubts[0]
        entry.summary = f"Whether it fits is unknown: for pool {unsized[0]}, {doubt}."


def _failure(setting: Setting, record: AutoscalerEvent, found: list[ScaleUpOption]) -> str | None:
    reason = record.message.reasons[0] if record.message.reasons else None
    if reason and record.topic == "scale-up-failed":
        return reason.detail
    if reason and record.topic == "nominated" and setting.fleet and (claim := reason.facts.get("claim")):
        return karpenter.find_node_claim_failure(setting.fleet, claim)
    if reason and record.topic == "scale-up":
        groups = (
            setting.fleet.autoscaler.node_groups
            if setting.fleet
            else [group for one in found for group in one.pool_status.node_groups]
        )
        return next(
            (one.scale_up_problem for one in groups if one.scale_up_problem and f"{{{one.name} " in reason.detail), None
        )
    return None


def _on_its_way(setting: Setting, record: AutoscalerEvent | None, found: list[ScaleUpOption]) -> str | None:
    if record is None:
        growing = [one.pool_status.spec.name for one in found if one.helps and one.fits_upcoming_node]
        return f"the autoscaler is adding a node to pool {growing[0]}" if growing else None
    seen, now = record.event.last_seen, setting.cluster.now
    if (
        record.topic not in ("scale-up", "nominated")
        or (seen and now and now - seen > _PROVISIONING)
        or _failure(setting, record, found)
    ):
        return None
    facts = record.message.reasons[0].facts
    if record.topic == "nominated":
        doing = "is adding a node for it" if facts.get("claim") else "expects a node to take it"
        return f"Karpenter {doing} ({format_quote(facts['cause'])})"
    steps = [f"{name} from {before} to {after}" for name, before, after in _STEP.findall(facts["cause"])]
    return (
        f"the autoscaler is adding a node for it ({format_quote(format_list(steps, 2) if steps else facts['cause'])})"
    )


def _advice(setting: Setting, pod: Pod, record: AutoscalerEvent | None, found: list[ScaleUpOption]) -> Iterator[str]:
    scaled = [one for one in found if one.pool_status.spec.autoscaler]
    if setting.fleet and any(pod.full_name == one.full_name for one in setting.fleet.autoscaler.pods):
        yield from _for_the_autoscaler(setting.fleet)
    elif (scaled or record) and (pin := pinning.pinned_node_of(pod)):
        yield f"The autoscaler cannot help: a new node would not be {pin}.{_counts(record)}"
    elif (
        scaled
        and setting.fleet
        and all(one.pool_status.node_groups or one.pool_status.is_defined_in_files for one in scaled)
        and setting.fleet.autoscaler.is_down
    ):
        yield "The autoscaler cannot help: it is itself not running."
    elif helping := [one.pool_status.spec.name for one in scaled if one.helps]:
        yield f"The autoscaler should help: a new node of pool {format_list(helping, 3, last='or')} would take it."
    elif scaled and not any(one.helps is None for one in scaled):
        nearest = sorted(scaled, key=lambda one: len(one.node_blockers))[:2]
        causes = " ".join(
            f"Pool {one.pool_status.spec.name}: {'; '.join(each.detail for each in one.blockers[:3])}."
            for one in nearest
        )
        yield f"The autoscaler cannot help. {causes}{_counts(record)}"
    elif record and (failure := _failure(setting, record, found)):
        yield f"The autoscaler could not add a node: {format_quote(failure)}."
    elif record and record.topic in ("scale-up", "nominated"):
        yield f"{record.autoscaler_name} ordered a node for it over 15 minutes ago, and none has come: read its log."
    elif record:
        yield f'{record.autoscaler_name} says "{format_quote(record.event.text)}".{_counts(record)}'
    elif scaled:
        doubtful = next(one for one in scaled if one.helps is None)
        yield f"Whether the autoscaler helps is unknown: for pool {doubtful.pool_status.spec.name}, {doubtful.doubts[0]}."
    yield from setting.cluster.cached(_platform_advice) if not scaled else ()


def _for_the_autoscaler(fleet: NodePools) -> Iterator[str]:
    if fleet.autoscaler.is_down:
        yield "This is the autoscaler itself: until it runs, no pool grows."
    if not fleet.definitions.pools:
        yield "Name the pools' definitions with --pools, such as kube.tf, and unpend also tries changes of those."


def _unapplied(setting: Setting, found: list[ScaleUpOption]) -> Iterator[str]:
    """Where a node as defined would take the pod, how the one that exists differs."""
    for one in found:
        pool = one.pool_status.spec
        if (
            one.node_blockers
            or not one.pool_status.nodes
            or not one.pool_status.is_defined_in_files
            or one.pool_status.karpenter_pool
            or not setting.fleet
        ):
            continue
        node = setting.cluster.nodes[first_position(one.pool_status.nodes)]
        machine = node.metadata.labels.get(INSTANCE_TYPE_LABEL, "")
        # A cloud's pool may have several types, and an autoscaler keeps the nodes that it has.
        exact = pool.platform == "hetzner" and not pool.autoscaler and pool.machine_type
        resized = exact and machine and machine.lower() != pool.machine_type
        extra = [
            each
            for each in node_templates.drop_temporary_taints(setting.fleet, node.spec.taints)
            if each not in pool.taints
        ]
        if resized:
            yield f"{node.name} is still a {machine}: apply the definition, which makes it a {pool.machine_type}."
        if extra and not pool.unknown_values:
            command = setting.kubectl("taint", "node", node.name, f"{extra[0]}-")
            yield f"{node.name} has the taint {extra[0]}, and its definition does not. To remove it: {command}"
        if resized or extra:
            return


def _counts(record: AutoscalerEvent | None) -> str:
    counted = [one for one in record.message.reasons if one.count and "node(s)" in one.detail] if record else []
    if not record or not counted:
        return ""
    number = counted[0].count or 0
    return f' In its {record.event.reason} event, "{number} node(s)" means {format_count(number, "node group")}.'


def _platform_advice(cluster: Cluster) -> list[str]:
    platforms = filter(None, map(managed_platform_of, cluster.nodes))
    return list(dict.fromkeys(one.advice for one in platforms if not one.has_virtual_nodes))
