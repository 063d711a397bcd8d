"""Each kind of change, as a step: planned when it is made, then rehearsed as a dry run, then performed."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from datetime import UTC, datetime
from http import HTTPStatus
from time import sleep

import msgspec

from unpend.applying import change_detection, console, polling, quota_errors
from unpend.applying import object_diff as diff
from unpend.applying.apply_context import ApplyContext
from unpend.applying.change_detection import ObjectChangedError
from unpend.applying.object_client import Document
from unpend.errors import ClusterError
from unpend.model import patches
from unpend.model.fixes import Change
from unpend.model.patches import PatchOperation, value_at
from unpend.model.server_fields import without_server_fields
from unpend.sources.api.client import ApiStatusError

_RESTARTED = ("spec", "template", "metadata", "annotations", "kubectl.kubernetes.io/restartedAt")
_CLAIM = "PersistentVolumeClaim"
_POLICY_SWITCHES = ("MutatingAdmissionPolicyBinding", "Policy")
_POLICY_LOADING_SECONDS = 5


class ApplyStep(ABC):
    diff: Iterable[str] = ()

    def __init__(self, run: ApplyContext, change: Change) -> None:
        self.context, self.change, self.target = run, change, change.object
        self.earlier_changes = list(run.changes)
        self.plan()
        run.changes.append(change)

    @abstractmethod
    def plan(self) -> None: ...

    @abstractmethod
    def dry_run(self) -> None: ...

    @abstractmethod
    def perform(self) -> None: ...

    @property
    def kubectl_name(self) -> str:
        """As kubectl takes it, even where two groups have a kind of this name."""
        group = self.target.api_version.rpartition("/")[0]
        return f"{self.target.kind.lower()}{'.' if group else ''}{group}/{self.target.name}"

    def plan_patch(self, patch: list[PatchOperation]) -> None:
        before = self.context.get_planned_object(self.target)
        self.patch = patch
        self.after = self.apply_patch(before)
        self.diff = list(diff.diff_objects(before, self.after))
        self.context.planned[self.target] = self.after

    def apply_patch(self, document: Document) -> Document:
        try:
            return dict(patches.apply_patch(document, self.patch))
        except patches.PatchError as error:
            raise ClusterError(f"the fix does not fit {self.target} as the server has it: {error}") from None

    def depends_on_earlier_step(self, error: ApiStatusError) -> bool:
        """Whether the refusal names a class or quota that this very fix provides."""
        provided = (
            one.object for one in self.earlier_changes if one.action == "create" or one.object.kind == "ResourceQuota"
        )
        return any(one.name in error.server_message.replace(",", " ").replace('"', " ").split() for one in provided)


class PatchStep(ApplyStep):
    def plan(self) -> None:
        self.plan_patch(self.build_operations())
        self.write = self.context.journal.add_entry(f"{self.change.action} {self.target}")
        self.cumulative_patch = self.context.patches[self.target] = [
            *self.context.patches.get(self.target, ()),
            *self.patch,
        ]

    def build_operations(self) -> list[PatchOperation]:
        return self.change.patch or []

    def dry_run(self) -> None:
        if not any(one.object == self.target and one.action in ("create", "recreate") for one in self.earlier_changes):
            self.context.dry_run_client.patch(self.target, self.cumulative_patch, None)

    def perform(self) -> None:
        self.context.retry_on_conflict(self.target, self._send)

    def _send(self, live: Document | None) -> None:
        before = self.context.require_unchanged(self.target, live)
        self.record_undo(before, self.apply_patch(before))
        with self.write.track_attempt():
            after = self.context.client.patch(self.target, self.patch, before["metadata"]["resourceVersion"])
        self.context.last_seen[self.target] = after
        self.record_undo(before, after)  # now with the server's defaults

    def record_undo(self, before: Document, after: Document) -> None:
        fields = {patches.parse_json_pointer(one["path"])[:2] for one in self.patch}
        inverse = [one for one in patches.compute_patch(after, before) if _is_within(one, fields)]
        if self.target.kind in ("Pod", _CLAIM) and any(field[0] == "spec" for field in fields):
            self.write.undo_warning = f"The patch of {self.target} cannot be undone, except by recreating it."
        elif diff.reveals_secrets(inverse):
            saved = self.context.journal.save_backup(self.write, f"{self.kubectl_name}.undo.json", _json(inverse))
            self.write.undo_commands = [
                self.context.format_kubectl_command(
                    self.target, "patch", self.kubectl_name, "--type=json", "--patch-file", saved
                )
            ]
        else:
            self.write.undo_commands = (
                self.context.format_change_commands(Change("patch", self.target, inverse)) if inverse else []
            )


class RestartStep(PatchStep):
    def build_operations(self) -> list[PatchOperation]:
        return [
            patches.make_set_operation(
                self.context.get_planned_object(self.target), _RESTARTED, f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"
            )
        ]

    def plan(self) -> None:
        super().plan()
        self.diff = ()

    def record_undo(self, before: Document, after: Document) -> None:
        """Taking the mark away would only restart the pods again."""


class CreateStep(ApplyStep):
    def plan(self) -> None:
        self.manifest = self.context.planned[self.target] = self.change.manifest or {}
        self.diff = list(diff.diff_objects({}, self.manifest))
        self.write = self.context.journal.add_entry(f"create {self.target}")
        self.write.undo_commands = [
            self.context.format_kubectl_command(self.target, "delete", self.kubectl_name, "--ignore-not-found")
        ]

    def dry_run(self) -> None:
        try:
            self.context.dry_run_client.create(self.target, self.manifest)
        except ApiStatusError as error:
            makes_way = Change("delete", self.target) in self.earlier_changes
            if not (makes_way if error.status == HTTPStatus.CONFLICT else self.depends_on_earlier_step(error)):
                raise

    def perform(self) -> None:
        with self.write.track_attempt():
            self.context.last_seen[self.target] = self.context.client.create(self.target, self.manifest)
        if self.target.kind in _POLICY_SWITCHES:
            # A pod that is made before the policy has been loaded would pass unchanged.
            sleep(min(_POLICY_LOADING_SECONDS, self.context.timeout))


class DeleteStep(ApplyStep):
    has_backup = False

    def plan(self) -> None:
        self.check_deletable(self.context.get_planned_object(self.target))
        self.write = self.context.journal.add_entry(f"delete {self.target}")

    def dry_run(self) -> None:
        self.context.dry_run_client.delete(self.target, _preconditions(self.context.last_seen[self.target], "uid"))

    def perform(self) -> None:
        self.context.retry_on_conflict(self.target, self._send_if_needed)
        self.wait_until_gone()

    def _send_if_needed(self, live: Document | None) -> None:
        known = self.context.last_seen[self.target]
        if live is None or change_detection.is_replaced(live, known) or "deletionTimestamp" in live["metadata"]:
            self.write.skip("which has been deleted already")
        elif self.context.journal.attempted_writes and change_detection.was_scheduled_since(live, known):
            self.write.skip("which now has a node")
        else:
            self.send_delete(live)

    def check_deletable(self, live: Document) -> None:
        if change_detection.is_bound_claim(live):
            raise ObjectChangedError(self.target, "become bound")
        if change_detection.was_scheduled_since(live, self.context.last_seen[self.target]):
            raise ObjectChangedError(self.target, "got a node")

    def send_delete(self, live: Document | None) -> None:
        self.check_deletable(live or {})
        live = self.context.require_unchanged(self.target, live)
        self.save_backup(live)
        with self.write.track_attempt():
            self.context.client.delete(self.target, _preconditions(live, "uid", "resourceVersion"))

    def save_backup(self, live: Document) -> None:
        """Keeps the object as it is, and in a form that the server takes back."""
        whole = self.context.journal.save_backup(self.write, f"{self.kubectl_name}.json", _json(live))
        if not self.has_backup:
            console.print_lines(f"Saved {self.target} to {whole}")
        self.has_backup = True
        restorable = self.context.journal.save_backup(
            self.write, f"{self.kubectl_name}.restore.json", _json(without_server_fields(live))
        )
        self.record_undo(self.context.format_kubectl_command(self.target, "create", "-f", restorable))

    def record_undo(self, restore: str) -> None:
        owners = value_at(self.context.last_seen[self.target], ("metadata", "ownerReferences")) or ()
        if not any(owner.get("controller") for owner in owners):
            self.write.undo_warning = f"Unless a controller has made {self.target} again, this restores it: {restore}"

    def wait_until_gone(self) -> None:
        if self.write.state != "done":
            return
        for _ in polling.poll_with_backoff(self.context.timeout):
            if change_detection.is_replaced(
                self.context.client.fetch(self.target), self.context.last_seen[self.target]
            ):
                return
        raise ClusterError(f"{self.target} is still there after {self.context.timeout:g}s; a finalizer may hold it")


class RecreateStep(DeleteStep):
    def plan(self) -> None:
        super().plan()
        self.plan_patch(self.change.patch or [])
        self.creation = self.context.journal.add_entry(f"create {self.target} again")
        keeping_pods = ["--cascade=orphan"] if self.target.kind == "StatefulSet" else []
        self.creation.undo_commands = [
            self.context.format_kubectl_command(
                self.target, "delete", self.kubectl_name, "--ignore-not-found", *keeping_pods
            )
        ]
        if self.target.kind == _CLAIM:
            self.creation.undo_warning = f"Undoing deletes the new {self.target}, and any data written to it by then."

    def dry_run(self) -> None:
        super().dry_run()
        if (refusal := self._refusal(without_server_fields(self.after))) and not self.depends_on_earlier_step(refusal):
            raise refusal

    def perform(self) -> None:
        successor = without_server_fields(self.apply_patch(self.context.last_seen[self.target]))
        # Admission learns of an earlier step's work a moment late.
        for last in polling.poll_with_backoff(self.context.timeout):
            if not (refusal := self._refusal(successor)):
                break
            if last or not self.depends_on_earlier_step(refusal):
                raise refusal
        self.context.retry_on_conflict(self.target, self.send_delete)
        self.wait_until_gone()
        self._create(without_server_fields(self.apply_patch(self.context.last_seen[self.target])))

    def send_delete(self, live: Document | None) -> None:
        super().send_delete(live)
        self.context.last_seen[self.target] = live or {}  # with its latest annotations

    def record_undo(self, restore: str) -> None:
        self.write.undo_commands = [restore]

    def _create(self, successor: Document) -> None:
        for last in polling.poll_with_backoff(self.context.timeout):
            try:
                with self.creation.track_attempt():
                    self.context.last_seen[self.target] = self.context.client.create(self.target, successor)
            except ApiStatusError as error:
                # A quota takes a moment to see that the original has gone.
                if last or not quota_errors.is_quota_exceeded(error.server_message):
                    raise
            else:
                return

    def _refusal(self, successor: Document) -> ApiStatusError | None:
        """Why the server would not take the successor once the original has gone."""
        refusal = self._dry_create(successor)
        if refusal and quota_errors.is_quota_exceeded(refusal.server_message):
            of_original = self._dry_create(without_server_fields(self.context.last_seen[self.target]))
            if quota_errors.fits_quota_after_delete(
                refusal.server_message, of_original.server_message if of_original else ""
            ):
                return None
        return refusal

    def _dry_create(self, manifest: Document) -> ApiStatusError | None:
        try:
            self.context.dry_run_client.create(self.target, manifest)
        except ApiStatusError as error:
            # That the name is taken is the server's last check, after validation and admission.
            return None if error.status == HTTPStatus.CONFLICT and "already exists" in error.server_message else error
        return None


class EvictStep(ApplyStep):
    def plan(self) -> None:
        self.preconditions = _preconditions(self.context.get_planned_object(self.target), "uid")
        self.write = self.context.journal.add_entry(f"evict {self.target}")
        self.write.undo_warning = "An eviction cannot be undone: the pod's controller makes another."

    def dry_run(self) -> None:
        self.context.dry_run_client.evict(self.target, self.preconditions)

    def perform(self) -> None:
        for attempt, last in enumerate(polling.poll_with_backoff(self.context.timeout)):
            if change_detection.is_replaced(
                self.context.client.fetch(self.target), self.context.last_seen[self.target]
            ):
                self.write.skip("which has been deleted already")
                return
            try:
                with self.write.track_attempt():
                    self.context.client.evict(self.target, self.preconditions)
            except ApiStatusError as error:
                # The budget may be spent until the pod evicted before this one is back.
                if last or error.status != HTTPStatus.TOO_MANY_REQUESTS:
                    raise
                if not attempt:
                    console.print_lines(f"Waiting to evict {self.target}: {error.server_message}")
            else:
                return


STEP_BY_ACTION: dict[str, type[ApplyStep]] = {
    "patch": PatchStep,
    "restart": RestartStep,
    "create": CreateStep,
    "delete": DeleteStep,
    "recreate": RecreateStep,
    "evict": EvictStep,
}


def _is_within(operation: PatchOperation, fields: set[tuple[str, ...]]) -> bool:
    return any(patches.parse_json_pointer(operation["path"])[: len(field)] == field for field in fields)


def _preconditions(document: Document, *fields: str) -> dict[str, str]:
    return {field: document["metadata"][field] for field in fields}


def _json(value: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(value)) + b"\n"
