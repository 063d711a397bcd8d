"""Answers `decode`: from a paste to its report."""

from collections.abc import Sequence

from unpend.errors import InputError
from unpend.messages.decode import pod_messages
from unpend.messages.decode.explanations import Explanation
from unpend.messages.paste import pasted_messages
from unpend.report.results.decode import DecodeResult
from unpend.sources.formats.content import InputContent
from unpend.sources.operator_profiles import read_operator_profiles

EXAMPLE_MESSAGE = "0/3 nodes are available: 1 Insufficient cpu, 2 node(s) had untolerated taint(s)."
_MOST_CASES = 20


def decode(content: InputContent, profile_paths: Sequence[str] = ()) -> DecodeResult:
    profiles = read_operator_profiles(profile_paths)
    sightings = pasted_messages.parse_paste(str(content.data, "utf-8", "replace"))
    if not sightings:
        raise InputError(
            f"{content.name} holds no message of a scheduler, autoscaler, kubelet or controller. "
            f'Paste the output of kubectl describe pod, or a line such as "{EXAMPLE_MESSAGE}"'
        )
    found = pod_messages.group_messages_by_pod(sightings)
    explanations: dict[tuple[str, ...], Explanation] = {}
    for case in found[:_MOST_CASES]:
        one = pod_messages.explain_pod_messages(case, sightings, profiles)
        same = explanations.setdefault((one.summary, one.command, *one.proven, *one.likely), one)
        if same is not one:
            same.pods += one.pods
            same.messages = sorted({*same.messages, *one.messages})
    unexplained = f"The text holds {len(found)} cases. The {_MOST_CASES} with the most pods are explained."
    return DecodeResult(sightings, list(explanations.values()), [unexplained] if found[_MOST_CASES:] else [])
