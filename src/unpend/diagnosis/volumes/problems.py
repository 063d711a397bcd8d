"""What is wrong with a claim or its volume, apart from any pod."""

from typing import NamedTuple

from unpend.diagnosis.causes import Cause, SharedCause
from unpend.text.notes import Note, NoteKind
from unpend.view import Origin


class VolumeRemedy(NamedTuple):
    """A note whose command does not yet say which cluster it is for."""

    text: str
    kubectl_arguments: tuple[str, ...] = ()
    namespace: str | None = None
    kind: NoteKind = NoteKind.REPAIR

    def to_note(self, origin: Origin) -> Note:
        if not self.kubectl_arguments:
            return Note(self.text, kind=self.kind)
        command = origin.build_kubectl_command(*self.kubectl_arguments, namespace=self.namespace)
        return Note(self.text, command, self.kind)


class VolumeProblem(NamedTuple):
    """The parts of a cause, with its remedies."""

    # Starts with "claim NAME".
    clause: str
    code: str
    brief: str
    remedies: tuple[VolumeRemedy, ...] = ()
    shared: SharedCause | None = None
    # False if it may pass by itself, so that it is no failure while the claim is young.
    is_lasting: bool = True

    def to_cause(self, headline: str, detail: str = "") -> Cause:
        """A StatefulSet's replicas each have a claim of their own, so the key leaves the claim's name out."""
        return Cause(headline, detail, (self.code, self.shared or self.brief), self.shared, self.code, self.brief)

    def list_notes(self, origin: Origin) -> list[Note]:
        return [remedy.to_note(origin) for remedy in self.remedies]
