"""What every step of a fix has in common."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import msgspec

from unpend.applying.apply_context import ApplyContext
from unpend.applying.object_client import Document
from unpend.applying.object_diff import diff_objects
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

    @property
    def kubectl_name(self) -> str:
        """The object as kubectl names it. The group is included, since two groups may have a kind of one name."""
        group = self.target.api_version.rpartition("/")[0]
        kind = self.target.kind.lower()
        if group:
            return f"{kind}.{group}/{self.target.name}"
        return f"{kind}/{self.target.name}"

    def format_delete_command(self, *flags: str) -> str:
        """Returns the command that undoes creating the object."""
        arguments = ("delete", self.kubectl_name, "--ignore-not-found", *flags)
        return self.context.format_kubectl(self.target, *arguments)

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
