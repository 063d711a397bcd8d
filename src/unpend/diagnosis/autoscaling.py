"""Whether an autoscaler will help. What it has recorded outranks what is simulated."""

import re
from collections.abc import Iterator
from datetime import timedelta
from typing import NamedTuple

from unpend.diagnosis import intent
from unpend.diagnosis.findings import Blocker, Finding, PoolAnswer, SharedCause
from unpend.diagnosis.growth import Prospect, prospects
from unpend.diagnosis.setting import Setting
from unpend.diagnosis.words import continued, count, listing, quoted
from unpend.messages.reader import read
from unpend.messages.readings import Message
from unpend.model.cluster import Cluster
from unpend.model.events import Event
from unpend.model.node_roles import INSTANCE_TYPE
from unpend.model.node_sets import first
from unpend.model.platforms import platform_of
from unpend.model.pods import Pod
from unpend.pools import karpenter, templates
from unpend.pools.fleet import Fleet

# After this, cluster-autoscaler gives up on a node, and Karpenter on a NodeClaim.
_PROVISIONING = timedelta(minutes=15)
_STEP = re.compile(r"([^\s/{]{1,200}) (\d+)->(\d+)")
_ABOUT_THE_POOL = ("max-size", "backoff", "no-instance-type")


class Record(NamedTuple):
    """The autoscaler's newest word on the pod."""

    event: Event
    message: Message

    @property
    def topic(self) -> str:
        return self.message.reasons[0].topic if self.message.reasons else ""

    @property
    def who(self) -> str:
        return "Karpenter" if self.message.source == "karpenter" else "The autoscaler"


def record_of(setting: Setting, pod: Pod) -> Record | None:
    for event in setting.cluster.events(pod):
        if (message := read(event.text)) and message.source in ("cluster-autoscaler", "karpenter"):
            return Record(event, message)
    return None


def outlook(setting: Setting, pod: Pod, found: list[Prospect]) -> list[Prospect]:
    """Where the simulation says yes and the record says no, the record stands."""
    record = record_of(setting, pod)
    if record is None or (record.topic in ("scale-up", "nominated") and not _failure(setting, record, found)):
        return found
    if failure := _failure(setting, record, found):
        against = [Blocker("backoff", quoted(failure))]
    else:
        against = [
            Blocker(one.code, f"on record: {quoted(one.detail)}")
            for one in record.message.reasons
            if one.code in _ABOUT_THE_POOL
        ]
    doubt = [] if against else ["the autoscaler has said that it adds no node"]
    return [
        one._replace(about_pool=against, doubts=one.doubts + doubt)
        if one.helps is not False and (one.live.pool.autoscaler or not one.live.is_defined)
        else one
        for one in found
    ]


def add_answers(setting: Setting, finding: Finding) -> None:
    pod, entry = finding.subject, finding.entry
    if not isinstance(pod, Pod) or pod.spec.node_name or entry.verdict not in ("unschedulable", "unknown"):
        return
    record = record_of(setting, pod)
    found = outlook(setting, pod, [] if setting.cluster.nodes_unseen else prospects(setting, pod))
    entry.autoscaling = [PoolAnswer(one.live.pool.name, one.helps, one.blockers) for one in found]
    if coming := _on_its_way(setting, record, found):
        entry.verdict, entry.summary = (
            "provisioning",
            f"Wait: {coming}. Until then {continued(entry.summary.partition('. ')[0].rstrip('.'))}.",
        )
        finding.cause, finding.shared = coming, SharedCause(f"Wait: {coming}.")
        return
    entry.advice += [*_advice(setting, pod, record, found), *_unapplied(setting, found)]
    unsized = [
        one.live.pool.name
        for one in found
        if one.helps is None and (one.live.pool.count or one.live.pool.unknown) and not one.live.nodes
    ]
    if unsized and setting.imagined:
        entry.verdict = "unknown"
        doubt = next(one for one in found if one.live.pool.name == unsized[0]).doubts[0]
        entry.summary = f"Whether it fits is unknown: for pool {unsized[0]}, {doubt}."


def _failure(setting: Setting, record: Record, found: list[Prospect]) -> str | None:
    reason = record.message.reasons[0] if record.message.reasons else None
    if reason and record.topic == "scale-up-failed":
        return reason.detail
    if reason and record.topic == "nominated" and setting.fleet and (claim := reason.facts.get("claim")):
        return karpenter.failure(setting.fleet, claim)
    if reason and record.topic == "scale-up":
        groups = (
            setting.fleet.autoscaler.groups if setting.fleet else [group for one in found for group in one.live.groups]
        )
        return next((one.trouble for one in groups if one.trouble and f"{{{one.name} " in reason.detail), None)
    return None


def _on_its_way(setting: Setting, record: Record | None, found: list[Prospect]) -> str | None:
    if record is None:
        growing = [one.live.pool.name for one in found if one.helps and one.awaited]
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
        return f"Karpenter {doing} ({quoted(facts['cause'])})"
    steps = [f"{name} from {before} to {after}" for name, before, after in _STEP.findall(facts["cause"])]
    return f"the autoscaler is adding a node for it ({quoted(listing(steps, 2) if steps else facts['cause'])})"


def _advice(setting: Setting, pod: Pod, record: Record | None, found: list[Prospect]) -> Iterator[str]:
    scaled = [one for one in found if one.live.pool.autoscaler]
    if setting.fleet and any(pod.full_name == one.full_name for one in setting.fleet.autoscaler.pods):
        yield from _for_the_autoscaler(setting.fleet)
    elif (scaled or record) and (pin := intent.pinned_to(pod)):
        yield f"The autoscaler cannot help: a new node would not be {pin}.{_counts(record)}"
    elif (
        scaled
        and setting.fleet
        and all(one.live.groups or one.live.is_defined for one in scaled)
        and setting.fleet.autoscaler.is_down
    ):
        yield "The autoscaler cannot help: it is itself not running."
    elif helping := [one.live.pool.name for one in scaled if one.helps]:
        yield f"The autoscaler should help: a new node of pool {listing(helping, 3, last='or')} would take it."
    elif scaled and not any(one.helps is None for one in scaled):
        nearest = sorted(scaled, key=lambda one: len(one.about_node))[:2]
        causes = " ".join(
            f"Pool {one.live.pool.name}: {'; '.join(each.detail for each in one.blockers[:3])}." for one in nearest
        )
        yield f"The autoscaler cannot help. {causes}{_counts(record)}"
    elif record and (failure := _failure(setting, record, found)):
        yield f"The autoscaler could not add a node: {quoted(failure)}."
    elif record and record.topic in ("scale-up", "nominated"):
        yield f"{record.who} ordered a node for it over 15 minutes ago, and none has come: read its log."
    elif record:
        yield f'{record.who} says "{quoted(record.event.text)}".{_counts(record)}'
    elif scaled:
        doubtful = next(one for one in scaled if one.helps is None)
        yield f"Whether the autoscaler helps is unknown: for pool {doubtful.live.pool.name}, {doubtful.doubts[0]}."
    yield from setting.cluster.derived(_platform_advice) if not scaled else ()


def _for_the_autoscaler(fleet: Fleet) -> Iterator[str]:
    if fleet.autoscaler.is_down:
        yield "This is the autoscaler itself: until it runs, no pool grows."
    if not fleet.definition.pools:
        yield "Name the pools' definitions with --pools, such as kube.tf, and unpend also tries changes of those."


def _unapplied(setting: Setting, found: list[Prospect]) -> Iterator[str]:
    """Where a node as defined would take the pod, how the one that exists differs."""
    for one in found:
        pool = one.live.pool
        if one.about_node or not one.live.nodes or not one.live.is_defined or one.live.node_pool or not setting.fleet:
            continue
        node = setting.cluster.nodes[first(one.live.nodes)]
        machine = node.metadata.labels.get(INSTANCE_TYPE, "")
        # A cloud's pool may have several types, and an autoscaler keeps the nodes that it has.
        exact = pool.platform == "hetzner" and not pool.autoscaler and pool.machine_type
        resized = exact and machine and machine.lower() != pool.machine_type
        extra = [each for each in templates.lasting(setting.fleet, node.spec.taints) if each not in pool.taints]
        if resized:
            yield f"{node.name} is still a {machine}: apply the definition, which makes it a {pool.machine_type}."
        if extra and not pool.unknown:
            command = setting.kubectl("taint", "node", node.name, f"{extra[0]}-")
            yield f"{node.name} has the taint {extra[0]}, and its definition does not. To remove it: {command}"
        if resized or extra:
            return


def _counts(record: Record | None) -> str:
    counted = [one for one in record.message.reasons if one.count and "node(s)" in one.detail] if record else []
    if not record or not counted:
        return ""
    number = counted[0].count or 0
    return f' In its {record.event.reason} event, "{number} node(s)" means {count(number, "node group")}.'


def _platform_advice(cluster: Cluster) -> list[str]:
    platforms = filter(None, map(platform_of, cluster.nodes))
    return list(dict.fromkeys(one.advice for one in platforms if not one.virtual))
