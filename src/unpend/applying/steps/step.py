"""What every step of a fix has in common."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import msgspec

from unpend.applying import change_detection, guarded_commands
from unpend.applying.apply_context import ApplyContext
from unpend.applying.journal import JournalEntry
from unpend.applying.object_client import Document
from unpend.applying.object_diff import diff_objects
from unpend.applying.writes import send_write
from unpend.delivery.kubectl.command_lines import to_kubectl_name
from unpend.errors import ClusterError
from unpend.model import patches
from unpend.model.fixes import Change
from unpend.model.patches import PatchOperation
from unpend.sources.api.client import ApiStatusError


class ApplyStep(ABC):
    """One change of a fix. All the steps of a fix finish each of three phases before any starts the next."""

    def __init__(self, context: ApplyContext, change: Change, earlier_changes: Sequence[Change]) -> None:
        self.context = context
        self.change = change
        self.target = change.object
        self.earlier_changes = earlier_changes
        # The fields that the step changes, as they are shown to the user.
        self.diff: list[str] = []

    @abstractmethod
    def plan(self) -> None:
        """Works out what to send, and enters the writes in the journal. It only reads from the server."""

    @abstractmethod
    def dry_run(self) -> None:
        """Has the server check the writes without storing them."""

    @abstractmethod
    def perform(self) -> None:
        """Makes the writes, once the user has agreed."""

    @abstractmethod
    def list_remaining_commands(self) -> list[str]:
        """Returns the commands that do what the step has not done, or may not have done, when the fix is stopped."""

    @property
    def kubectl_name(self) -> str:
        return to_kubectl_name(self.target)

    def format_delete_command(self, *flags: str) -> str:
        """Returns the command that undoes creating the object."""
        arguments = ("delete", self.kubectl_name, "--ignore-not-found", *flags)
        return self.context.format_kubectl(self.target, *arguments)

    def format_if_same_object(self, command: str, *, unless_terminating: bool = False) -> str:
        """Guards a command, so that it acts only on the object that was last seen, and not on its successor."""
        uid = self.context.last_seen[self.target]["metadata"]["uid"]
        return guarded_commands.format_if_uid(
            self.context.view, self.target, uid, command, unless_terminating=unless_terminating
        )

    def is_gone_or_going(self) -> bool:
        """Asks the server whether a deletion or an eviction has arrived."""
        live = self.context.client.fetch(self.target)
        earlier = self.context.last_seen[self.target]
        return live is None or change_detection.is_gone(live, earlier) or change_detection.is_being_deleted(live)

    def send_creation(self, entry: JournalEntry, manifest: Document) -> None:
        context = self.context

        def create() -> None:
            context.last_seen[self.target] = context.client.create(self.target, manifest)

        def has_arrived() -> bool:
            live = context.client.fetch(self.target)
            if live is None or not change_detection.was_written_by_unpend(live):
                return False
            context.last_seen[self.target] = live
            return True

        send_write(entry, create, has_arrived)

    def list_creation_commands(self, entry: JournalEntry, command: str) -> list[str]:
        """Returns the command that creates the object, as far as that is still to be done."""
        if entry.state == "unknown":
            return [guarded_commands.format_if_absent(self.context.view, self.target, command)]
        return [command] if entry.is_outstanding else []

    def plan_patch(self, patch: Sequence[PatchOperation]) -> Document:
        """Returns the patched object, and records it for the diff and for later steps."""
        before = self.context.load_planned_object(self.target)
        after = self.with_patch(before, patch)
        self.diff = list(diff_objects(before, after))
        self.context.planned_objects[self.target] = after
        return after

    def with_patch(self, document: Document, patch: Sequence[PatchOperation]) -> Document:
        try:
            return dict(patches.apply_patch(document, patch))
        except patches.PatchError as error:
            raise ClusterError(f"the fix does not fit {self.target} as the server has it: {error}") from None

    def depends_on_earlier_step(self, refusal: ApiStatusError) -> bool:
        """Whether the refusal names a class that an earlier step creates, or a quota that one raises."""
        words = refusal.server_message.replace(",", " ").replace('"', " ").split()
        return any(
            change.object.name in words
            for change in self.earlier_changes
            if change.action == "create" or change.object.kind == "ResourceQuota"
        )


def build_preconditions(document: Document, *metadata_fields: str) -> dict[str, str]:
    """Returns preconditions under which the server acts only if these fields still have the document's values."""
    return {field: document["metadata"][field] for field in metadata_fields}


def encode_backup(value: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(value)) + b"\n"
