"""Moves for pods that Pod Security refuses: set what the level demands, or else lower the namespace's level."""

from collections.abc import Iterator, Sequence
from functools import partial

from unpend.catalog.admission.plugins import ENFORCE_LABEL
from unpend.catalog.admission.pod_security import LEVELS, Setting, get_check
from unpend.fixes.moves.move import DeferredMoves, Impact, LowerBound, Move, defer
from unpend.fixes.moves.quotas import RETRY_DELAY
from unpend.model.documents import to_document
from unpend.model.fixes import Change, reference_to
from unpend.model.meta import Namespace
from unpend.model.objects.pods import Pod
from unpend.model.patches import (
    FieldPath,
    PatchOperation,
    apply_patch,
    list_item_paths,
    make_append_operation,
    make_set_operation,
    value_at,
)
from unpend.model.templates import list_container_paths
from unpend.simulation.admission.errors import PodSecurityError
from unpend.simulation.admission.pod_security import Violation
from unpend.simulation.controllers.fix_target import FixTarget, RawObject
from unpend.text.english import format_list, format_quote

_SETTINGS_BOUND = LowerBound("medium", 1)
_LOWER_LEVEL_BOUND = LowerBound("high", 10, Impact.WEAKENS_GUARANTEE)
_FIRST_UNPRIVILEGED_PORT = 1024
_NON_ROOT_FIELD = "runAsNonRoot"
_LOWER_LEVELS = {"baseline": "run as root", "privileged": "take over its node"}


def defer_pod_security_moves(target: FixTarget, error: PodSecurityError) -> Iterator[DeferredMoves]:
    yield defer(_SETTINGS_BOUND, suggest_security_settings(target, error))
    # Beside another change, it would only repeat each fix in a worse form.
    if error.is_of_present_template or not error.is_curable:
        yield defer(_LOWER_LEVEL_BOUND, _suggest_lower_level(target, error))


def suggest_security_settings(target: FixTarget, error: PodSecurityError) -> Iterator[Move]:
    """Sets what the level demands. It takes away no volume, host access, added capability or user."""
    if not error.is_curable:
        return
    overruled = [violation for violation in error.violations if not violation.is_omission]
    impact = Impact.FREE if overruled else Impact.CORRECTION
    if not error.is_of_present_template and any(pod.is_ready for pod in target.pods):
        # An image that runs well now may no longer start.
        impact = Impact.WEAKENS_GUARANTEE
    yield Move(
        key="security context",
        title=f"set the securityContext that Pod Security level {error.level} demands",
        risk="high" if overruled else "medium",
        cost=_SETTINGS_BOUND.cost,
        side_effects=tuple(_list_side_effects(target, error, overruled)),
        build_patch=partial(build_security_patch, error.violations),
        impact=impact,
    )


def _suggest_lower_level(target: FixTarget, error: PodSecurityError) -> Iterator[Move]:
    """Yields each looser level, the stricter one first. The search lists only the first that works."""
    namespace = target.cluster.get(Namespace, target.subject.namespace)
    if namespace is None:
        return
    remedies = [get_check(violation.check).remedy for violation in error.violations]
    for steps_down, level in enumerate(reversed(LEVELS[: LEVELS.index(error.level)])):
        side_effects = [f"Any pod in namespace {namespace.name} may then {_LOWER_LEVELS[level]}."]
        if not error.is_curable:
            side_effects.append(f"To keep the level instead: {'; '.join(dict.fromkeys(remedies))}.")
        if not target.unscheduled_pods:
            side_effects.append(RETRY_DELAY)
        label = make_set_operation(to_document(namespace), ("metadata", "labels", ENFORCE_LABEL), level)
        yield Move(
            key="pod security level",
            title=f"lower the Pod Security level of namespace {namespace.name} to {level}",
            risk="high",
            cost=_LOWER_LEVEL_BOUND.cost + 2 * steps_down,
            side_effects=tuple(side_effects),
            changes_before=[Change("patch", reference_to(namespace), [label])],
            impact=Impact.WEAKENS_GUARANTEE,
        )


def build_security_patch(
    violations: Sequence[Violation], document: RawObject, spec_path: FieldPath
) -> list[PatchOperation]:
    patch = []
    for template_path, setting in _collect_settings(violations).items():
        make_operation = make_append_operation if setting.is_list_item else make_set_operation
        patch.append(make_operation(document, (*spec_path[:-1], *template_path), setting.value))
        document = apply_patch(document, patch[-1:])
    return patch


def _collect_settings(violations: Sequence[Violation]) -> dict[FieldPath, Setting]:
    return {item.path: item.cure.demands for item in violations if item.cure and item.cure.demands}


def _list_side_effects(target: FixTarget, error: PodSecurityError, overruled: Sequence[Violation]) -> Iterator[str]:
    settings = _collect_settings(error.violations)
    if target.pods and not error.is_of_present_template:
        yield f"The namespace enforces level {error.level} on new pods, unless the API server exempts them."
    yield f"The image must not need {format_list((setting.takes_away for setting in settings.values()), last='or')}."
    if overruled:
        fields = format_list(_name_overruled_field(violation) for violation in overruled)
        yield f"It overrules {fields}, which the author may have set for a reason."
    if any(path[-1] == _NON_ROOT_FIELD for path in settings):
        yield from _warn_of_root(target.template)
    if isinstance(target.subject, Pod):
        yield "Of a bare pod, not every field was checked: an unsafe sysctl, for one, would still be refused."


def _name_overruled_field(violation: Violation) -> str:
    field = violation.path[violation.path.index("securityContext") + 1]
    return f"{field} in container {format_quote(violation.container)}" if violation.container else f"the pod's {field}"


def _warn_of_root(template: RawObject) -> Iterator[str]:
    user_field = ("securityContext", "runAsUser")
    containers = [value_at(template, path) for path in list_container_paths(template)]
    if not value_at(template, ("spec", *user_field)) and not all(value_at(item, user_field) for item in containers):
        yield "If an image's user is root, or a name and not a number, the pod will not start until you set runAsUser."
    port_paths = (
        path for start in list_container_paths(template) for path in list_item_paths(template, (*start, "ports"))
    )
    ports = [value_at(template, (*path, "containerPort")) for path in port_paths]
    if low_ports := [str(port) for port in ports if isinstance(port, int) and port < _FIRST_UNPRIVILEGED_PORT]:
        yield f"On some runtimes only root may listen on port {format_list(low_ports, last='or')}."
