"""More memory or disk, for a container that is killed or evicted at its limit."""

from collections.abc import Iterator

from unpend.diagnosis.unit_slips import find_most_allocatable
from unpend.fixes.moves.move import Impact, Move
from unpend.fixes.suggestions.suggestion import FailingWorkload, Suggestion, set_fields
from unpend.messages.parsing import parse_single_reason
from unpend.model.documents import from_document
from unpend.model.objects.pods import ResourceRequirements
from unpend.model.patches import value_at
from unpend.model.quantities import parse_quantity, to_scheduler_units
from unpend.text.english import format_amount, format_quantity, format_resource

_DISK = "ephemeral-storage"
# Nothing records how much the program wanted, so this is the customary first try.
_GROWTH = 2
_UNBOUNDED_USE_WARNINGS = {
    "memory": "If the program leaks memory, it is only killed later.",
    _DISK: "If the program never cleans up, it is only evicted later.",
}
_OVERCOMMIT_WARNING = (
    "Its request stays at {request}, so the node does not set the rest aside, and may evict it when it runs short."
)


def suggest_more(resource: str, failing: FailingWorkload) -> Iterator[Suggestion]:
    """Raises the limit that the container runs into: its own, or else its pod's. With neither, the request."""
    container = failing.container
    path, resources = failing.container_path, container.spec.resources
    is_for_pod = not _read_limit(resources, resource) and bool(_read_limit(container.pod.spec.resources, resource))
    if is_for_pod and container.pod.spec.resources:
        path, resources = (), container.pod.spec.resources
    if path is None:
        return
    path = (*path, "resources")
    written = from_document(value_at(failing.template_spec, path) or {}, ResourceRequirements)
    limit, request = _read_limit(resources, resource), _read_request(resources, resource)
    # The template has been changed since this pod was made.
    if _read_limit(written, resource) not in (0, limit) or _read_request(written, resource) not in (0, request):
        return
    new_amount = _GROWTH * (limit or request)
    cluster = failing.target.cluster
    most = cluster.cached(find_most_allocatable, cluster.nodes, cluster.nodes.all, resource)
    # A limit above what the largest node has would never be reached: the node would run out first.
    if not new_amount or new_amount > to_scheduler_units(resource, most):
        return

    old, new = format_amount(resource, limit or request), format_amount(resource, new_amount)

    def build_move(fields: str, amounts: dict[str, int], *side_effects: str) -> Move:
        what = f"{format_resource(resource)} {fields}"
        setting = f"the pod's {what}" if is_for_pod else failing.name_setting(f"the {what}")
        patch = set_fields(
            {(*path, field, resource): format_quantity(resource, amount) for field, amount in amounts.items()}
        )
        side_effects = (*side_effects, _UNBOUNDED_USE_WARNINGS[resource])
        move = Move(resource, f"raise {setting} from {old} to {new}", "low", 1, side_effects, patch)
        # To make the pod fit, these would take away what this move gives.
        return move._replace(excluded_keys=(("request", resource), "allowed resources"))

    unknown = f"whether {new} is enough"
    if not limit:
        yield Suggestion(build_move("request", {"requests": new_amount}), unknown)
        return
    # A limit without a request is taken for the request too.
    kept_request = {} if _read_request(written, resource) else {"requests": request}
    overcommit = _OVERCOMMIT_WARNING.format(request=format_amount(resource, request))
    only_limit = build_move("limit", {"limits": new_amount} | kept_request, overcommit)
    if request == limit:
        yield Suggestion(build_move("request and limit", {"limits": new_amount, "requests": new_amount}), unknown)
        only_limit = only_limit._replace(risk="medium", impact=Impact.WEAKENS_GUARANTEE)
    yield Suggestion(only_limit, unknown)


def suggest_larger_empty_dir(failing: FailingWorkload) -> Iterator[Suggestion]:
    """Raises the sizeLimit of the volume that the kubelet named when it evicted the pod."""
    reason = parse_single_reason(failing.container.pod.status.message)
    name = reason.facts.get("volume") if reason else None
    for position, volume in enumerate(failing.template_spec.get("volumes") or ()):
        size_limit = value_at(volume, ("emptyDir", "sizeLimit"))
        if value_at(volume, ("name",)) != name or not size_limit:
            continue
        resource = "memory" if value_at(volume, ("emptyDir", "medium")) == "Memory" else _DISK
        try:
            size = to_scheduler_units(resource, parse_quantity(size_limit))
        except ValueError:
            return
        old, new = format_amount(resource, size), format_amount(resource, _GROWTH * size)
        side_effects = [_UNBOUNDED_USE_WARNINGS[_DISK]]
        if limit := _read_limit(failing.container.spec.resources, resource):
            amount = format_amount(resource, limit)
            side_effects.append(f"Its files also count towards the {format_resource(resource)} limit of {amount}.")
        patch = set_fields({("volumes", position, "emptyDir", "sizeLimit"): format_quantity(resource, _GROWTH * size)})
        title = f"raise the sizeLimit of volume {name} from {old} to {new}"
        yield Suggestion(Move("sizeLimit", title, "low", 1, tuple(side_effects), patch), f"whether {new} is enough")


def _read_limit(resources: ResourceRequirements | None, resource: str) -> int:
    return to_scheduler_units(resource, (resources.limits or {}).get(resource, 0)) if resources else 0


def _read_request(resources: ResourceRequirements, resource: str) -> int:
    return to_scheduler_units(resource, resources.requests.get(resource, 0))
