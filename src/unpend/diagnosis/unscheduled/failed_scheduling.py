"""The message that the real scheduler left on a pod, and how it compares with the simulation."""

from typing import NamedTuple

from unpend.cluster.cluster import Cluster
from unpend.diagnosis.setting import Setting
from unpend.messages.parsed import ParsedMessage
from unpend.messages.parsing import parse_message
from unpend.model.meta import find_condition
from unpend.model.objects.pods import Pod
from unpend.scheduling.schedule_result import ScheduleOutcome, ScheduleResult
from unpend.text import scheduler_phrases
from unpend.text.english import format_count, format_list, format_quote

# The scheduler has chosen a node, so it agrees that the pod fits.
_WAITING_FOR_VOLUMES = 'PreBind plugin "VolumeBinding"'
_ABOUT_OTHER_PODS = ("insufficient:", "host-port", "pod-", "existing-pod-", "topology-spread", "volume-limit")


class FailedSchedulingMessage(NamedTuple):
    text: str
    # None if it is not in kube-scheduler's usual form.
    parsed: ParsedMessage | None


def find_failed_scheduling(cluster: Cluster, pod: Pod) -> FailedSchedulingMessage | None:
    """The condition is whole and current. An event may be cut short, and keeps its first text."""
    condition = find_condition(pod.status.conditions, "PodScheduled", "False")
    if condition and condition.message and condition.reason != "SchedulingGated":
        return FailedSchedulingMessage(condition.message, parse_message(condition.message))
    for event in cluster.events_of(pod):
        # Karpenter uses the same event reason.
        if event.reason == "FailedScheduling" and not event.text.startswith("Failed to schedule pod"):
            return FailedSchedulingMessage(event.text, parse_message(event.text))
    return None


def explain_disagreement(
    setting: Setting, judgement: ScheduleResult, ours: str | None, theirs: FailedSchedulingMessage
) -> str | None:
    if setting.fleet and setting.fleet.original_cluster is not setting.fleet.cluster:
        return None  # the scheduler has not seen the cluster as its definitions would leave it
    if judgement.outcome is ScheduleOutcome.FITS and _WAITING_FOR_VOLUMES in theirs.text:
        return None
    if judgement.outcome is not ScheduleOutcome.FITS and (ours is None or _agree(parse_message(ours), theirs.parsed)):
        return None
    fits = f"finds that it fits {format_count(judgement.feasible_nodes.bit_count(), 'node')}"
    result = f'computes "{format_quote(ours)}"' if ours else fits
    opening = f'The recorded message disagrees: the scheduler wrote "{format_quote(theirs.text)}", and unpend {result}.'
    return f"{opening} {_explanation(setting, judgement, parse_message(ours) if ours else None, theirs.parsed)}"


def _agree(ours: ParsedMessage | None, theirs: ParsedMessage | None) -> bool:
    """By codes and counts, since the words differ between releases."""
    if ours is None or theirs is None or ours.total_nodes != theirs.total_nodes:
        return False
    if theirs.cut_off:
        return all(number <= ours.counts_by_code.get(code, 0) for code, number in theirs.counts_by_code.items())
    return ours.counts_by_code == theirs.counts_by_code


def _explanation(
    setting: Setting, judgement: ScheduleResult, ours: ParsedMessage | None, theirs: ParsedMessage | None
) -> str:
    cluster = judgement.cluster
    stale = "The message may be stale, as the scheduler retries a pod only on a change or every 5 minutes"
    custom = "a custom scheduler profile, plugin or extender (pass its configuration with --scheduler-config)"
    if theirs is None:
        return f"That is no verdict of a default filter: it may be a passing error, or come from {custom}."
    known = {reason.detail for reason in ours.reasons} if ours else set()
    foreign = [r.detail for r in theirs.reasons if r.code == "other" or r.detail == scheduler_phrases.ENFORCED_AFFINITY]
    if foreign := [f'"{format_quote(detail)}"' for detail in foreign if detail not in known]:
        return f"No default filter writes {format_list(foreign, 2)}, so the cluster probably has {custom}."
    if theirs.total_nodes not in (None, len(cluster.nodes)):
        counted = (
            f"It counted {format_count(theirs.total_nodes or 0, 'node')}, and there are {len(cluster.nodes)} here."
        )
        return f"{counted} {stale}{'' if setting.live else ', or nodes may be missing from the dump'}."
    missing = "" if setting.live else "; objects may be missing from the dump"
    if may_dump_lack_pods(setting, theirs, ours):
        missing += f", which holds pods of namespace {judgement.pod.namespace} only (dump them with -A)"
    return f"{stale}{missing}; or the cluster may have {custom}."


def may_dump_lack_pods(setting: Setting, theirs: ParsedMessage | None, ours: ParsedMessage | None) -> bool:
    """Whether the scheduler blames other pods that we do not find, in a dump that looks as if made without -A."""
    only_theirs = theirs.counts_by_code.keys() - (ours.counts_by_code if ours else ()) if theirs else ()
    blames_pods = any(code.startswith(_ABOUT_OTHER_PODS) for code in only_theirs)
    return blames_pods and not setting.live and setting.cluster.cached(_has_one_namespace)


def _has_one_namespace(cluster: Cluster) -> bool:
    return len({pod.namespace for pod in cluster.pods}) == 1
