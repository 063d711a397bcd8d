"""A fix on its way from the search to the user."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

from unpend.catalog.pool_definitions import PoolChange
from unpend.model.fixes import Change, Delivery, Fix, Risk, compute_fix_id, reference_to
from unpend.model.meta import ApiObject
from unpend.model.objects.pods import Pod
from unpend.model.objects.workloads import PodController
from unpend.text.notes import Note, NoteKind


class FileEdit(NamedTuple):
    """The whole content of one of the user's files, before a fix and after it."""

    path: str
    # Empty for a new file.
    before: bytes
    after: bytes


@dataclass(frozen=True, kw_only=True)
class Proposal:
    """A fix, with all that is needed to deliver, show and apply it.

    A search fills in the first group of fields. Delivery fills in the second, and may add side effects and changes.
    """

    # Derived from the changes. A part of a fix that is delivered on its own keeps the id of the whole.
    id: str
    title: str
    risk: Risk
    # What the simulation showed: where the pods go, and how much is left free.
    checked: str
    changes: Sequence[Change]
    side_effects: Sequence[Note] = ()
    # What the fix is for: the workload whose template makes the pods, or the pod itself if there is none.
    subject: PodController | Pod
    unscheduled_pods: Sequence[Pod]
    # Whether other changes, such as those that a rendered chart would make, pass the same simulation.
    passes_simulation: Callable[[Sequence[Change]], bool]
    pool_change: PoolChange | None = None
    # For a rollback, the number of the workload's revision to which it goes back.
    to_revision: int | None = None
    # Whether its success depends on the program in the container, so that only the pods' placement was checked.
    is_suggestion: bool = False

    delivery: Delivery = field(default_factory=Delivery)
    # Products that must be installed first.
    requires: Sequence[str] = ()
    # A sentence that leads to the values, diff or commands: "In the values of Helm release web:".
    lead_in: str = ""
    # Who would undo a direct write to the cluster: "Helm release web", "Argo CD Application shop".
    reconciler: str | None = None
    # If there are any, `--apply` makes these edits and prints the commands, and does not write to the cluster.
    edits: Sequence[FileEdit] = ()
    # Whether it repeats another fix, in a form that holds for an operator's later pods too.
    covers_future_pods: bool = False
    # More to show a person, such as a post-renderer's patch. Each is a heading and a block of text.
    extra_blocks: Sequence[tuple[str, str]] = ()
    # The object that holds the subject's settings, if that is another: an operator's custom resource, say.
    configured_in: ApiObject | None = None
    # Whether the subject's operator has no field for the change, so that any other fix comes first.
    is_last_resort: bool = False

    @property
    def configured_object(self) -> ApiObject:
        """What a chart or a manifest has to change."""
        return self.configured_in or self.subject

    @property
    def holds_secret(self) -> bool:
        """Whether it is a rollback whose patch must not be printed. `kubectl rollout undo` makes it without that."""
        if self.to_revision is None:
            return False
        from unpend.fixes.rollback_secrets import would_show_secret

        return would_show_secret(self.subject, self.changes)

    @property
    def fix(self) -> Fix:
        """The fix as the JSON report has it."""
        return Fix(
            id=self.id,
            title=self.title,
            risk=self.risk,
            checked=self.checked,
            requires=list(self.requires),
            side_effects=[str(note) for note in self.side_effects],
            changes=self.list_printable_changes(),
            delivery=self.delivery,
        )

    def list_printable_changes(self) -> list[Change]:
        """A patch that holds a secret becomes a step that is left to the command."""
        if not self.holds_secret:
            return list(self.changes)
        undo = Change("assume", reference_to(self.subject), manifest={"revision": self.to_revision})
        return [undo if change.object == undo.object else change for change in self.changes]

    def with_changes(self, changes: Sequence[Change]) -> Self:
        """With these changes in place of its own, and the id that goes with them.

        The id covers only what may be printed, since a weak password could be guessed from its hash.
        """
        changed = replace(self, changes=changes)
        return replace(changed, id=compute_fix_id(changed.list_printable_changes()))

    def with_side_effects(self, *side_effects: Note | str) -> Self:
        """With further side effects, none of them twice."""
        notes = (Note(effect) if isinstance(effect, str) else effect for effect in side_effects)
        return replace(self, side_effects=tuple(dict.fromkeys((*self.side_effects, *notes))))

    def without_side_effects(self, kind: NoteKind) -> Self:
        return replace(self, side_effects=tuple(note for note in self.side_effects if note.kind is not kind))

    def with_extra_block(self, heading: str, text: str) -> Self:
        return replace(self, extra_blocks=(*self.extra_blocks, (heading, text)))
