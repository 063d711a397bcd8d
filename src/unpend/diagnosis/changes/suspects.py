"""Says which differences between two templates can explain why pods are stuck."""

from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache

from unpend.catalog.template_fields import SUSPECTS_BY_CODE, SUSPECTS_BY_VERDICT, Suspect
from unpend.diagnosis.blocked_nodes import BlockedNodes
from unpend.diagnosis.changes.differences import Difference, read_amount
from unpend.diagnosis.findings import Finding


def list_suspects(finding: Finding) -> list[Suspect]:
    """The fields that can bring about the finding's cause, and then those for whatever else blocks a node."""
    suspects = _find_row(finding.cause.code)
    if suspects is None:
        suspects = SUSPECTS_BY_VERDICT.get(finding.verdict, ())
    return [*suspects, *list_suspects_for_nodes(finding.nodes.groups if finding.nodes else ())]


def list_suspects_for_nodes(groups: Iterable[BlockedNodes]) -> list[Suspect]:
    return list_suspects_for_codes(blocker.code for group in groups for blocker in group.blockers)


def list_suspects_for_codes(codes: Iterable[str]) -> list[Suspect]:
    return [suspect for code in dict.fromkeys(codes) for suspect in _find_row(code) or ()]


def select_obstacles(differences: Sequence[Difference], suspects: Iterable[Suspect]) -> list[Difference]:
    """The differences that are suspect, the likeliest first."""
    by_path = {
        difference.path: difference
        for suspect in suspects
        for difference in differences
        if _is_suspect(difference, suspect)
    }
    return list(by_path.values())


@lru_cache(1024)
def _find_row(code: str) -> tuple[Suspect, ...] | None:
    for patterns, suspects in SUSPECTS_BY_CODE:
        if any(fnmatchcase(code, pattern) for pattern in patterns):
            resource = code.partition(":")[2]
            return tuple(suspect._replace(field=suspect.field.format(resource=resource)) for suspect in suspects)
    return None


def _is_suspect(difference: Difference, suspect: Suspect) -> bool:
    if not any(f"{field}.".startswith(f"{suspect.field}.") for field in _list_fields(difference)):
        return False
    if suspect.only_if is None or difference.before is None:
        return True
    before, after = read_amount(difference.before), read_amount(difference.after)
    return before is not None and after is not None and (after > before) == (suspect.only_if == "raised")


def _list_fields(difference: Difference) -> Iterator[str]:
    yield difference.field
    if difference.is_also_request:
        yield difference.field.replace("limits", "requests", 1)
