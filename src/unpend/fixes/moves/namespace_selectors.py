"""Corrects a typo in the node selector that a namespace gives its pods. No move takes such a selector away."""

from collections.abc import Iterator

from unpend.fixes.moves.move import Impact, Move, PatchBuilder
from unpend.model.documents import to_document
from unpend.model.fixes import Change, reference_to
from unpend.model.meta import Namespace
from unpend.model.objects.workloads import Job
from unpend.model.patches import make_set_operation, value_at
from unpend.model.selectors import Requirement
from unpend.simulation.admission.namespace_rules import find_node_selector, parse_node_selector
from unpend.simulation.controllers.fix_target import FixTarget

_CORRECT_ANNOTATION_COST = 2


def suggest_corrected_annotation(
    target: FixTarget, wanted: Requirement, guess: Requirement, write_selector: PatchBuilder
) -> Iterator[Move]:
    """A pod keeps the selector that it was created with, so those that wait have to be created again."""
    namespace = target.cluster.get(Namespace, target.subject.namespace)
    imposed = find_node_selector(target.cluster, target.subject.namespace).get(wanted.key)
    if namespace is None or imposed is None:
        return
    _, annotation = imposed
    selector = parse_node_selector(namespace.metadata.annotations[annotation])
    entries = [(guess.key, guess.values[0]) if key == wanted.key else (key, value) for key, value in selector.items()]
    changes = []
    side_effects: tuple[str, ...] = ()
    title = f"create the waiting pods again, as namespace {namespace.name} now selects {guess}"
    if dict(entries) != selector:
        text = ",".join(f"{key}={value}" for key, value in entries)
        operation = make_set_operation(to_document(namespace), ("metadata", "annotations", annotation), text)
        changes.append(Change("patch", reference_to(namespace), [operation]))
        side_effects = (f"Every new pod in namespace {namespace.name} then gets the nodeSelector {guess}.",)
        title = f"correct the node selector of namespace {namespace.name} from {wanted} to {guess}"
    # A Job would count each deleted pod as a failure, and might give up.
    edits_template = isinstance(target.subject, Job) or value_at(target.template, ("spec", "nodeSelector", wanted.key))
    deletions = [Change("delete", reference_to(pod)) for pod in target.unscheduled_pods]
    yield Move(
        key=("namespace selector", wanted.key),
        title=title,
        risk="medium" if changes else "low",
        cost=_CORRECT_ANNOTATION_COST,
        side_effects=side_effects,
        build_patch=write_selector if edits_template else None,
        changes_before=changes,
        changes_after=() if edits_template else deletions,
        opens_nodes=True,
        impact=Impact.CORRECTION,
    )
