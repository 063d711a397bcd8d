"""The move that corrects a request or a limit whose unit has slipped."""

from collections.abc import Iterator
from functools import partial

from unpend.diagnosis.unit_slips import UnitSlip, group_equal_slips, name_containers
from unpend.fixes.moves.move import Impact, Move
from unpend.model.patches import FieldPath, PatchOperation, make_set_operation
from unpend.model.templates import (
    WHOLE_POD,
    find_container_paths,
)
from unpend.simulation.controllers.fix_target import RawObject
from unpend.simulation.state import RolloutState
from unpend.text.english import format_list, format_resource

_CORRECT_UNIT_COST = 0.5
_FIELD_NAMES = {"requests": "request", "limits": "limit"}


def suggest_corrected_units(slips: list[UnitSlip]) -> Iterator[Move]:
    """Yields one move for each resource. They belong together, and a later cut of a request takes its move's place."""
    for resource in dict.fromkeys(slip.resource for slip in slips):
        of_resource = [slip for slip in slips if slip.resource == resource]
        groups = group_equal_slips(of_resource)
        corrections = format_list(_describe_correction(slip, names if groups[1:] else []) for slip, names in groups)
        yield Move(
            key=("request", resource),
            title=f"correct the unit of {corrections}",
            risk="low",
            cost=_CORRECT_UNIT_COST,
            impact=Impact.CORRECTION,
            side_effects=tuple(_describe_memory_risks(of_resource)),
            build_patch=partial(_set_meant_amounts, of_resource),
        )


def warn_of_kept_slips(slips: list[UnitSlip], state: RolloutState) -> Iterator[Move]:
    """Yields a warning if a fix gets pods placed with an amount that was probably never meant."""
    placed = {pod for pod, _ in state.placements}
    kept = [slip for slip in slips if slip.is_impossible and any(map(slip.is_in, placed))]
    if kept:
        amounts = format_list(dict.fromkeys(slip.written[slip.field].text for slip in kept))
        yield Move(
            ("warning", "unit"), "", "high", 0, (f"It makes room for {amounts}, so be sure that this is no slip.",)
        )


def _describe_correction(slip: UnitSlip, containers: list[str]) -> str:
    owner = format_list(f"{name or 'the pod'}'s" for name in containers) or "the"
    fields = " and ".join(_FIELD_NAMES[field] for field in slip.written)
    written, meant = (
        " and ".join(dict.fromkeys(amount.text for amount in amounts.values()))
        for amounts in (slip.written, slip.meant)
    )
    return f"{owner} {format_resource(slip.resource)} {fields} from {written} to {meant}"


def _describe_memory_risks(slips: list[UnitSlip]) -> Iterator[str]:
    for slip, containers in group_equal_slips(slips):
        subject, limit = name_containers(containers), slip.meant.get("limits")
        if slip.resource != "memory" or slip.is_too_small:
            continue
        if limit:
            yield f"{subject} is killed if it uses more than {limit.text} of memory."
        elif not slip.earlier:
            yield f"{subject} may be evicted if it really needs much more than {slip.meant['requests'].text}."


def _set_meant_amounts(slips: list[UnitSlip], document: RawObject, spec_path: FieldPath) -> list[PatchOperation]:
    paths = {WHOLE_POD: spec_path} | find_container_paths(document, spec_path)
    return [
        make_set_operation(document, (*paths[slip.container], "resources", field, slip.resource), amount.text)
        for slip in slips
        for field, amount in slip.meant.items()
    ]
