"""The steps that delete an object, for good or to create it again with a change.

Every deletion is sent by `_DeletingStep._save_and_delete`, which holds to these rules:

1. A claim that is bound is never deleted, and neither is a pod that has got a node since it was shown to the user.
2. The object still has the uid, labels and spec that the user was shown.
3. A copy is on disk first. If it cannot be saved, nothing is deleted.
4. The request names the uid and resourceVersion that were checked. So if the object changes in between, the server
   refuses, and the checks start again.

Before it recreates an object, `RecreateStep` also has the server accept the replacement in a dry run, and saves it.
"""

from functools import partial
from http import HTTPStatus

from unpend.applying import change_detection, console, guarded_commands, polling, quota_errors
from unpend.applying.change_detection import ObjectChangedError
from unpend.applying.object_client import Document, ObjectClient
from unpend.applying.steps.step import ApplyStep, build_preconditions, encode_backup
from unpend.applying.writes import send_write
from unpend.delivery.kubectl.command_lines import format_deletion, list_cascade_flags, list_wait_flags
from unpend.delivery.kubectl.server_fields import without_server_fields
from unpend.errors import ClusterError
from unpend.model.patches import value_at
from unpend.sources.api.client import ApiStatusError


class _DeletingStep(ApplyStep):
    """The deletion that both steps make."""

    _has_announced_backup = False
    _is_seen_gone = False

    @property
    def _last_seen(self) -> Document:
        return self.context.last_seen[self.target]

    def _plan_deletion(self) -> None:
        self._require_deletable(self.context.load_planned_object(self.target))
        self._deletion = self.context.journal.add_entry(f"delete {self.target}")
        self._undo_once_gone: list[str] = []

    def _dry_run_deletion(self) -> None:
        self.context.dry_run_client.delete(self.target, build_preconditions(self._last_seen, "uid"))

    def _save_and_delete(self, live: Document | None) -> None:
        if live is not None:
            self._require_deletable(live)
        checked = self.context.require_unchanged(self.target, live)
        # A replacement is built from this, and so has the original's latest annotations.
        self.context.last_seen[self.target] = checked
        self._record_undo(self._save_backups(checked))
        preconditions = build_preconditions(checked, "uid", "resourceVersion")
        send_write(
            self._deletion, partial(self.context.client.delete, self.target, preconditions), self.is_gone_or_going
        )

    def _require_deletable(self, live: Document) -> None:
        if change_detection.is_bound_claim(live):
            raise ObjectChangedError(self.target, "become bound")
        if change_detection.was_scheduled_since(live, self._last_seen):
            raise ObjectChangedError(self.target, "got a node")

    def _save_backups(self, live: Document) -> str:
        """Saves the object as it is, and in a form that the server takes back. Returns the command that restores it."""
        journal = self.context.journal
        whole_path = journal.save_backup(self._deletion, f"{self.kubectl_name}.json", encode_backup(live))
        # A retry after a conflict writes the same files again.
        if not self._has_announced_backup:
            console.print_lines(f"Saved {self.target} to {whole_path}")
            self._has_announced_backup = True
        restorable = encode_backup(without_server_fields(live, self.context.view.cluster))
        restorable_path = journal.save_backup(self._deletion, f"{self.kubectl_name}.restore.json", restorable)
        return self.context.format_kubectl(self.target, "create", "-f", restorable_path)

    def _record_undo(self, restore_command: str) -> None:
        """Enters in the journal how to take the deletion back."""
        view = self.context.view
        wait_until_gone = self.format_delete_command(*list_cascade_flags(self.target))
        # Until the original is seen to be gone, it may be terminating, or may not have been deleted at all.
        self._deletion.undo_commands = [
            guarded_commands.format_if_terminating(view, self.target, wait_until_gone),
            guarded_commands.format_if_absent(view, self.target, restore_command),
        ]
        self._undo_once_gone = [restore_command]

    def _wait_until_gone(self) -> None:
        for _ in polling.poll_with_backoff(self.context.timeout):
            if change_detection.is_gone(self.context.client.fetch(self.target), self._last_seen):
                self._is_seen_gone = True
                self._deletion.undo_commands = self._undo_once_gone
                return
        raise ClusterError(f"{self.target} is still there after {self.context.timeout:g}s; a finalizer may hold it")

    def _list_deletion_commands(self, *flags: str) -> list[str]:
        """Returns the command that deletes the original if it is still there."""
        if self._is_seen_gone or self._deletion.state == "not needed":
            return []
        kubectl = partial(self.context.format_kubectl, self.target)
        return [self.format_if_same_object(format_deletion(self.target, kubectl, *flags))]


class DeleteStep(_DeletingStep):
    """Deletes a pod or an unbound claim, as a rule so that its controller makes it anew, or a Job that never ran."""

    def plan(self) -> None:
        self._plan_deletion()

    def dry_run(self) -> None:
        self._dry_run_deletion()

    def perform(self) -> None:
        self.context.retry_on_conflict(self.target, self._delete_if_needed)
        if self._deletion.state == "done":
            self._wait_until_gone()

    def list_remaining_commands(self) -> list[str]:
        return self._list_deletion_commands(*list_wait_flags(self.target))

    def _delete_if_needed(self, live: Document | None) -> None:
        if live is None or change_detection.is_gone(live, self._last_seen) or change_detection.is_being_deleted(live):
            self._deletion.skip("which has been deleted already")
        elif self.context.journal.attempted_writes and change_detection.was_scheduled_since(live, self._last_seen):
            # An earlier step of this fix was enough to place the pod.
            self._deletion.skip("which now has a node")
        else:
            self._save_and_delete(live)

    def _record_undo(self, restore_command: str) -> None:
        owners = value_at(self._last_seen, ("metadata", "ownerReferences")) or ()
        if self.target.kind == "Job":
            # A CronJob never makes a run again.
            super()._record_undo(restore_command)
        elif not any(owner.get("controller") for owner in owners):
            self._deletion.undo_warning = (
                f"Unless a controller has made {self.target} again, this restores it: {restore_command}"
            )


class RecreateStep(_DeletingStep):
    """Changes a field that cannot be patched, by deleting the object and creating a patched copy."""

    def plan(self) -> None:
        self._plan_deletion()
        self._patch = self.change.patch or []
        self._planned_original = self.context.load_planned_object(self.target)
        self.plan_patch(self._patch)
        self._creation_command = ""
        self._creation = self.context.journal.add_entry(f"create {self.target} again")
        self._creation.undo_commands = [self.format_delete_command(*list_cascade_flags(self.target))]
        if self.target.kind == "PersistentVolumeClaim":
            self._creation.undo_warning = f"Undoing deletes the new {self.target}, and any data written to it by then."

    def dry_run(self) -> None:
        self._dry_run_deletion()
        refusal = self._find_refusal(self._build_replacement(self._planned_original))
        # What depends on an earlier step is tried again in `perform`, before anything is deleted.
        if refusal and not self.depends_on_earlier_step(refusal):
            raise refusal

    def perform(self) -> None:
        self._wait_until_accepted(self._build_replacement(self._last_seen))
        self.context.retry_on_conflict(self.target, self._save_and_delete)
        self._wait_until_gone()
        self._create(self._build_replacement(self._last_seen))

    def list_remaining_commands(self) -> list[str]:
        if not self._creation.is_outstanding:
            return []
        creation_command = self._creation_command or self._save_replacement(self._planned_original)
        deletion_commands = self._list_deletion_commands(*list_cascade_flags(self.target))
        return [*deletion_commands, *self.list_creation_commands(self._creation, creation_command)]

    def _build_replacement(self, original: Document) -> Document:
        return without_server_fields(self.with_patch(original, self._patch), self.context.view.cluster, original)

    def _save_replacement(self, original: Document) -> str:
        """Returns the command that creates it."""
        content = encode_backup(self._build_replacement(original))
        path = self.context.journal.save_backup(self._creation, f"{self.kubectl_name}.fixed.json", content)
        return self.context.format_kubectl(self.target, "create", "-f", path)

    def _wait_until_accepted(self, replacement: Document) -> None:
        """Repeats the dry run while it fails for want of an earlier step's work, which admission sees a moment late."""
        for is_last_try in polling.poll_with_backoff(self.context.timeout):
            refusal = self._find_refusal(replacement)
            if refusal is None:
                return
            if is_last_try or not self.depends_on_earlier_step(refusal):
                raise refusal

    def _record_undo(self, restore_command: str) -> None:
        """Also saves the replacement, so that the fix can be finished whatever becomes of this process."""
        self._creation_command = self._save_replacement(self._last_seen)
        super()._record_undo(restore_command)

    def _create(self, replacement: Document) -> None:
        for is_last_try in polling.poll_with_backoff(self.context.timeout):
            try:
                self.send_creation(self._creation, replacement)
            except ApiStatusError as refusal:
                # A quota takes a moment to see that the original has gone.
                is_throttled = refusal.status == HTTPStatus.TOO_MANY_REQUESTS
                if is_last_try or not (is_throttled or quota_errors.is_quota_exceeded(refusal.server_message)):
                    raise
            else:
                return

    def _find_refusal(self, replacement: Document) -> ApiStatusError | None:
        """Returns why the server would not take the replacement once the original has gone, or None if it would."""
        refusal = self._dry_run_creation(self.context.dry_run_client, replacement)
        if refusal is None or not quota_errors.is_quota_exceeded(refusal.server_message):
            return refusal
        # The server's answer to a second copy of the original tells how much of the quota the original takes.
        original = without_server_fields(self._last_seen, self.context.view.cluster)
        original_refusal = self._dry_run_creation(self.context.probe_client, original)
        original_message = original_refusal.server_message if original_refusal else ""
        if quota_errors.fits_quota_after_delete(refusal.server_message, original_message):
            return None
        return refusal

    def _dry_run_creation(self, client: ObjectClient, manifest: Document) -> ApiStatusError | None:
        """Returns the server's refusal, unless that is only because the original still has the name."""
        try:
            client.create(self.target, manifest)
        except ApiStatusError as refusal:
            # The name is the server's last check, after validation and admission.
            is_name_taken = refusal.status == HTTPStatus.CONFLICT and "already exists" in refusal.server_message
            if not is_name_taken:
                return refusal
        return None
