"""The steps that change an object in place."""

from datetime import UTC, datetime

from unpend.applying import change_detection
from unpend.applying.guarded_commands import make_repeatable
from unpend.applying.object_client import Document
from unpend.applying.steps.step import ApplyStep, encode_backup
from unpend.applying.writes import send_write
from unpend.model.fixes import Change
from unpend.model.objects.workloads import RESTARTED_AT_ANNOTATION
from unpend.model.patches import PatchOperation, compute_patch, make_set_operation, parse_json_pointer, value_at
from unpend.text.secrets import find_secrets_in_patch

_RESTARTED_AT_PATH = ("spec", "template", "metadata", "annotations", RESTARTED_AT_ANNOTATION)
_KINDS_WITH_IRREVERSIBLE_SPEC = ("Pod", "PersistentVolumeClaim")


class PatchStep(ApplyStep):
    """Patches an object, provided that its uid, labels and spec are still those that the user was shown."""

    def plan(self) -> None:
        self._patch = self._build_patch()
        self._before = self.context.load_planned_object(self.target)
        self._after = self.plan_patch(self._patch)
        # The object as the server would store it, with its defaults and in its own spelling of quantities.
        self._dry_run_result: Document | None = None
        self._entry = self.context.journal.add_entry(f"{self.change.action} {self.target}")
        # A dry run stores nothing, so it has to repeat the earlier steps' patches of the same object.
        self._dry_run_patch = [*self.context.planned_patches.get(self.target, ()), *self._patch]
        self.context.planned_patches[self.target] = self._dry_run_patch

    def dry_run(self) -> None:
        is_made_by_earlier_step = any(
            change.object == self.target and change.action in ("create", "recreate") for change in self.earlier_changes
        )
        if not is_made_by_earlier_step:
            self._dry_run_result = self.context.dry_run_client.patch(self.target, self._dry_run_patch, None)

    def perform(self) -> None:
        self.context.retry_on_conflict(self.target, self._send_patch)

    def list_remaining_commands(self) -> list[str]:
        if not self._entry.is_outstanding:
            return []
        patch = self._patch
        if self._entry.state == "unknown":
            # The fix's own patch may append to a list, and would do so twice.
            patch = make_repeatable(list(compute_patch(self._before, self._after)))
        return self._build_commands(patch, "fix")

    def _build_patch(self) -> list[PatchOperation]:
        return self.change.patch or []

    def _send_patch(self, live: Document | None) -> None:
        context = self.context
        self._before = context.require_unchanged(self.target, live)
        self._after = self.with_patch(self._before, self._patch)
        # The answer may never come, so the undo is recorded before the patch is sent.
        self._record_undo(self._after)

        def send() -> None:
            version = self._before["metadata"]["resourceVersion"]
            context.last_seen[self.target] = context.client.patch(self.target, self._patch, version)

        send_write(self._entry, send, self._has_arrived)
        # The answer also has the defaults that the server filled in.
        self._record_undo(context.last_seen[self.target])

    def _has_arrived(self) -> bool:
        """Asks the server whether each field that the patch changes has its new value."""
        live = self.context.client.fetch(self.target)
        if live is None or change_detection.is_gone(live, self._before):
            return False
        paths = [parse_json_pointer(operation["path"]) for operation in compute_patch(self._before, self._after)]
        for expected in filter(None, (self._after, self._dry_run_result)):
            if all(value_at(live, path) == value_at(expected, path) for path in paths):
                self.context.last_seen[self.target] = live
                return True
        return False

    def _record_undo(self, after: Document) -> None:
        patched_fields = {parse_json_pointer(operation["path"])[:2] for operation in self._patch}
        if self.target.kind in _KINDS_WITH_IRREVERSIBLE_SPEC and any(field[0] == "spec" for field in patched_fields):
            self._entry.undo_warning = f"The patch of {self.target} cannot be undone, except by recreating it."
            return
        # The server changes other fields as well, such as the resourceVersion. Those are not to be put back.
        inverse = [
            operation for operation in compute_patch(after, self._before) if _is_within(operation, patched_fields)
        ]
        if self._entry.state != "done":
            inverse = make_repeatable(inverse)
        self._entry.undo_commands = self._build_commands(inverse, "undo")

    def _build_commands(self, patch: list[PatchOperation], purpose: str) -> list[str]:
        """The commands are printed, so a patch that holds a secret is saved to a file, which they name."""
        if not patch:
            return []
        if not any(find_secrets_in_patch(patch)):
            return self.context.format_change_commands(Change("patch", self.target, patch))
        name = f"{self.kubectl_name}.{purpose}.json"
        path = self.context.journal.save_backup(self._entry, name, encode_backup(patch))
        arguments = ("patch", self.kubectl_name, "--type=json", "--patch-file", path)
        return [self.context.format_kubectl(self.target, *arguments)]


class RestartStep(PatchStep):
    """Restarts a workload's pods as `kubectl rollout restart` does, by putting the time into their template."""

    def plan(self) -> None:
        super().plan()
        self.diff = []

    def _build_patch(self) -> list[PatchOperation]:
        workload = self.context.load_planned_object(self.target)
        return [make_set_operation(workload, _RESTARTED_AT_PATH, f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}")]

    def list_remaining_commands(self) -> list[str]:
        return self.context.format_change_commands(self.change) if self._entry.is_outstanding else []

    def _record_undo(self, after: Document) -> None:
        """Records nothing: taking the annotation away would only restart the pods again."""


def _is_within(operation: PatchOperation, fields: set[tuple[str, ...]]) -> bool:
    path = parse_json_pointer(operation["path"])
    return any(path[: len(field)] == field for field in fields)
