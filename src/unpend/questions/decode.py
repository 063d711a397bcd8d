"""Answers `decode`: from a paste to its report."""

from collections.abc import Sequence

from unpend.decoding import cases
from unpend.decoding.explanations import Explanation
from unpend.errors import InputError
from unpend.messages import pastes
from unpend.report.decode import DecodeReport
from unpend.sources.agent_profiles import read_profiles
from unpend.sources.content import Content

EXAMPLE = "0/3 nodes are available: 1 Insufficient cpu, 2 node(s) had untolerated taint(s)."
_MOST_CASES = 20


def decode(content: Content, profile_paths: Sequence[str] = ()) -> DecodeReport:
    profiles = read_profiles(profile_paths)
    sightings = pastes.read(str(content.data, "utf-8", "replace"))
    if not sightings:
        raise InputError(
            f"{content.name} holds no message of a scheduler, autoscaler, kubelet or controller. "
            f'Paste the output of kubectl describe pod, or a line such as "{EXAMPLE}"'
        )
    found = cases.cases_in(sightings)
    explanations: dict[tuple[str, ...], Explanation] = {}
    for case in found[:_MOST_CASES]:
        one = cases.explain(case, sightings, profiles)
        same = explanations.setdefault((one.summary, one.command, *one.proven, *one.likely), one)
        if same is not one:
            same.pods += one.pods
            same.messages = sorted({*same.messages, *one.messages})
    unexplained = f"The text holds {len(found)} cases. The {_MOST_CASES} with the most pods are explained."
    return DecodeReport(sightings, list(explanations.values()), [unexplained] if found[_MOST_CASES:] else [])
