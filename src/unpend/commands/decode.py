"""Answers `decode`: what the messages in a pasted text mean, with no cluster to look at."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from unpend.errors import InputError
from unpend.messages.decode.explanations import Explanation
from unpend.messages.decode.pod_messages import explain_pod_messages, group_messages_by_pod
from unpend.messages.paste.pasted_messages import parse_paste
from unpend.report.results.decode import DecodeResult
from unpend.sources.formats.content import InputContent
from unpend.sources.operator_profiles import read_operator_profiles

EXAMPLE_MESSAGE = "0/3 nodes are available: 1 Insufficient cpu, 2 node(s) had untolerated taint(s)."
_MAX_CASES = 20


def decode(content: InputContent, profile_paths: Sequence[str] = ()) -> DecodeResult:
    """Raises InputError if the text holds no message."""
    profiles = read_operator_profiles(profile_paths)
    messages = parse_paste(str(content.data, "utf-8", "replace"))
    if not messages:
        raise InputError(
            f"{content.name} holds no message of a scheduler, autoscaler, kubelet or controller. "
            f'Paste the output of kubectl describe pod, or a line such as "{EXAMPLE_MESSAGE}"'
        )
    cases = group_messages_by_pod(messages)
    explanations = _merge_equal(explain_pod_messages(case, messages, profiles) for case in cases[:_MAX_CASES])
    warnings = []
    if len(cases) > _MAX_CASES:
        warnings.append(f"The text holds {len(cases)} cases. The {_MAX_CASES} with the most pods are explained.")
    return DecodeResult(messages, explanations, warnings)


def _merge_equal(explanations: Iterable[Explanation]) -> list[Explanation]:
    """Pods whose different messages come to the same explanation share it."""
    merged: dict[tuple[str, ...], Explanation] = {}
    for explanation in explanations:
        key = (explanation.summary, explanation.command, *explanation.proven, *explanation.likely)
        if earlier := merged.get(key):
            messages = sorted({*earlier.messages, *explanation.messages})
            merged[key] = replace(earlier, pods=earlier.pods + explanation.pods, messages=messages)
        else:
            merged[key] = explanation
    return list(merged.values())
