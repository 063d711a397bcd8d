"""More memory, for a container that the kernel kills."""

from collections.abc import Iterator

from unpend.cluster.cluster import Cluster
from unpend.fixes.moves.move import Impact, Move
from unpend.fixes.suggestions.suggestion import FailingWorkload, Suggestion, set_fields
from unpend.model.documents import from_document
from unpend.model.objects.nodes import Node
from unpend.model.objects.pods import ResourceRequirements
from unpend.model.patches import value_at
from unpend.model.quantities import to_scheduler_units
from unpend.text.english import format_amount, format_quantity

# The kernel does not record how much the program wanted, so this is the customary first try.
_GROWTH = 2
_LEAK_WARNING = "If the program leaks memory, it is only killed later."
_OVERCOMMIT_WARNING = (
    "Its request stays at {request}, so the node does not set the rest aside, and may evict it when memory runs short."
)


def suggest_more_memory(failing: FailingWorkload) -> Iterator[Suggestion]:
    """Raises the limit at which the container is killed: its own, or else its pod's. With neither, the request."""
    container = failing.container
    path, resources = failing.container_path, container.spec.resources
    is_for_pod = not _read_limit(resources) and bool(_read_limit(container.pod.spec.resources))
    if is_for_pod and container.pod.spec.resources:
        path, resources = (), container.pod.spec.resources
    if path is None:
        return
    path = (*path, "resources")
    written = from_document(value_at(failing.template_spec, path) or {}, ResourceRequirements)
    limit, request = _read_limit(resources), _read_request(resources)
    # The template has been changed since this pod was made.
    if _read_limit(written) not in (0, limit) or _read_request(written) not in (0, request):
        return
    new_amount = _GROWTH * (limit or request)
    if not new_amount or new_amount > failing.target.cluster.cached(_find_most_memory):
        return

    old, new = format_amount("memory", limit or request), format_amount("memory", new_amount)

    def build_move(what: str, amounts: dict[str, int], *side_effects: str) -> Move:
        setting = f"the pod's memory {what}" if is_for_pod else failing.name_setting(f"the memory {what}")
        patch = set_fields(
            {(*path, field, "memory"): format_quantity("memory", amount) for field, amount in amounts.items()}
        )
        return Move("memory", f"raise {setting} from {old} to {new}", "low", 1, (*side_effects, _LEAK_WARNING), patch)

    unknown = f"whether {new} is enough"
    if not limit:
        yield Suggestion(build_move("request", {"requests": new_amount}), unknown)
        return
    # A limit without a request is taken for the request too.
    kept_request = {} if _read_request(written) else {"requests": request}
    overcommit = _OVERCOMMIT_WARNING.format(request=format_amount("memory", request))
    only_limit = build_move("limit", {"limits": new_amount} | kept_request, overcommit)
    if request == limit:
        yield Suggestion(build_move("request and limit", {"limits": new_amount, "requests": new_amount}), unknown)
        only_limit = only_limit._replace(risk="medium", impact=Impact.WEAKENS_GUARANTEE)
    yield Suggestion(only_limit, unknown)


def _read_limit(resources: ResourceRequirements | None) -> int:
    return to_scheduler_units("memory", (resources.limits or {}).get("memory", 0)) if resources else 0


def _read_request(resources: ResourceRequirements) -> int:
    return to_scheduler_units("memory", resources.requests.get("memory", 0))


def _find_most_memory(cluster: Cluster) -> int:
    """A limit above what the largest node has would never be reached: the node would run out first."""
    amounts = (node.status.allocatable.get("memory", 0) for node in cluster.all(Node))
    return to_scheduler_units("memory", max(amounts, default=0))
