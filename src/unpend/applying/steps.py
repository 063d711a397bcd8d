"""Each kind of change, as a step: planned when it is made, then rehearsed as a dry run, then performed."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from datetime import UTC, datetime
from http import HTTPStatus
from time import sleep

import msgspec

from unpend.applying import console, diff, patience, quota, sameness
from unpend.applying.objects import Document
from unpend.applying.run import Run
from unpend.applying.sameness import ChangedError
from unpend.errors import ClusterError
from unpend.model import patches
from unpend.model.changes import Change
from unpend.model.patches import Operation, value_at
from unpend.model.recreation import fresh
from unpend.sources.api import StatusError

_RESTARTED = ("spec", "template", "metadata", "annotations", "kubectl.kubernetes.io/restartedAt")
_CLAIM = "PersistentVolumeClaim"
_POLICY_SWITCHES = ("MutatingAdmissionPolicyBinding", "Policy")
_POLICY_LOADING_SECONDS = 5


class Step(ABC):
    diff: Iterable[str] = ()

    def __init__(self, run: Run, change: Change) -> None:
        self.run, self.change, self.target = run, change, change.object
        self.earlier = list(run.changes)
        self.plan()
        run.changes.append(change)

    @abstractmethod
    def plan(self) -> None: ...

    @abstractmethod
    def rehearse(self) -> None: ...

    @abstractmethod
    def perform(self) -> None: ...

    @property
    def named(self) -> str:
        """As kubectl takes it, even where two groups have a kind of this name."""
        group = self.target.api_version.rpartition("/")[0]
        return f"{self.target.kind.lower()}{'.' if group else ''}{group}/{self.target.name}"

    def plan_patch(self, patch: list[Operation]) -> None:
        before = self.run.expected(self.target)
        self.patch = patch
        self.after = self.patched(before)
        self.diff = list(diff.lines(before, self.after))
        self.run.planned[self.target] = self.after

    def patched(self, document: Document) -> Document:
        try:
            return dict(patches.applied(document, self.patch))
        except patches.PatchError as error:
            raise ClusterError(f"the fix does not fit {self.target} as the server has it: {error}") from None

    def awaits_earlier_step(self, error: StatusError) -> bool:
        """Whether the refusal names a class or quota that this very fix provides."""
        provided = (one.object for one in self.earlier if one.action == "create" or one.object.kind == "ResourceQuota")
        return any(one.name in error.said.replace(",", " ").replace('"', " ").split() for one in provided)


class Patch(Step):
    def plan(self) -> None:
        self.plan_patch(self.operations())
        self.write = self.run.journal.plan(f"{self.change.action} {self.target}")
        self.with_earlier = self.run.patches[self.target] = [*self.run.patches.get(self.target, ()), *self.patch]

    def operations(self) -> list[Operation]:
        return self.change.patch or []

    def rehearse(self) -> None:
        if not any(one.object == self.target and one.action in ("create", "recreate") for one in self.earlier):
            self.run.dry.patch(self.target, self.with_earlier, None)

    def perform(self) -> None:
        self.run.guarded(self.target, self._send)

    def _send(self, live: Document | None) -> None:
        before = self.run.unchanged(self.target, live)
        self.note_undo(before, self.patched(before))
        with self.write.under_way():
            after = self.run.real.patch(self.target, self.patch, before["metadata"]["resourceVersion"])
        self.run.known[self.target] = after
        self.note_undo(before, after)  # now with the server's defaults

    def note_undo(self, before: Document, after: Document) -> None:
        fields = {patches.steps(one["path"])[:2] for one in self.patch}
        inverse = [one for one in patches.difference(after, before) if _is_within(one, fields)]
        if self.target.kind in ("Pod", _CLAIM) and any(field[0] == "spec" for field in fields):
            self.write.caveat = f"The patch of {self.target} cannot be undone, except by recreating it."
        elif diff.reveals_secrets(inverse):
            saved = self.run.journal.save(self.write, f"{self.named}.undo.json", _json(inverse))
            self.write.undo = [self.run.kubectl(self.target, "patch", self.named, "--type=json", "--patch-file", saved)]
        else:
            self.write.undo = self.run.commands(Change("patch", self.target, inverse)) if inverse else []


class Restart(Patch):
    def operations(self) -> list[Operation]:
        return [patches.setting(self.run.expected(self.target), _RESTARTED, f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}")]

    def plan(self) -> None:
        super().plan()
        self.diff = ()

    def note_undo(self, before: Document, after: Document) -> None:
        """Taking the mark away would only restart the pods again."""


class Create(Step):
    def plan(self) -> None:
        self.manifest = self.run.planned[self.target] = self.change.manifest or {}
        self.diff = list(diff.lines({}, self.manifest))
        self.write = self.run.journal.plan(f"create {self.target}")
        self.write.undo = [self.run.kubectl(self.target, "delete", self.named, "--ignore-not-found")]

    def rehearse(self) -> None:
        try:
            self.run.dry.create(self.target, self.manifest)
        except StatusError as error:
            makes_way = Change("delete", self.target) in self.earlier
            if not (makes_way if error.status == HTTPStatus.CONFLICT else self.awaits_earlier_step(error)):
                raise

    def perform(self) -> None:
        with self.write.under_way():
            self.run.known[self.target] = self.run.real.create(self.target, self.manifest)
        if self.target.kind in _POLICY_SWITCHES:
            # A pod that is made before the policy has been loaded would pass unchanged.
            sleep(min(_POLICY_LOADING_SECONDS, self.run.timeout))


class Delete(Step):
    saved = False

    def plan(self) -> None:
        self.check_deletable(self.run.expected(self.target))
        self.write = self.run.journal.plan(f"delete {self.target}")

    def rehearse(self) -> None:
        self.run.dry.delete(self.target, _preconditions(self.run.known[self.target], "uid"))

    def perform(self) -> None:
        self.run.guarded(self.target, self._send_if_needed)
        self.wait_until_gone()

    def _send_if_needed(self, live: Document | None) -> None:
        known = self.run.known[self.target]
        if live is None or sameness.is_replaced(live, known) or "deletionTimestamp" in live["metadata"]:
            self.write.skip("which has been deleted already")
        elif self.run.journal.made and sameness.has_got_node(live, known):
            self.write.skip("which now has a node")
        else:
            self.send(live)

    def check_deletable(self, live: Document) -> None:
        if sameness.is_bound_claim(live):
            raise ChangedError(self.target, "become bound")
        if sameness.has_got_node(live, self.run.known[self.target]):
            raise ChangedError(self.target, "got a node")

    def send(self, live: Document | None) -> None:
        self.check_deletable(live or {})
        live = self.run.unchanged(self.target, live)
        self.save(live)
        with self.write.under_way():
            self.run.real.delete(self.target, _preconditions(live, "uid", "resourceVersion"))

    def save(self, live: Document) -> None:
        """Keeps the object as it is, and in a form that the server takes back."""
        whole = self.run.journal.save(self.write, f"{self.named}.json", _json(live))
        if not self.saved:
            console.say(f"Saved {self.target} to {whole}")
        self.saved = True
        restorable = self.run.journal.save(self.write, f"{self.named}.restore.json", _json(fresh(live)))
        self.note_undo(self.run.kubectl(self.target, "create", "-f", restorable))

    def note_undo(self, restore: str) -> None:
        owners = value_at(self.run.known[self.target], ("metadata", "ownerReferences")) or ()
        if not any(owner.get("controller") for owner in owners):
            self.write.caveat = f"Unless a controller has made {self.target} again, this restores it: {restore}"

    def wait_until_gone(self) -> None:
        if self.write.state != "done":
            return
        for _ in patience.attempts(self.run.timeout):
            if sameness.is_replaced(self.run.real.fetch(self.target), self.run.known[self.target]):
                return
        raise ClusterError(f"{self.target} is still there after {self.run.timeout:g}s; a finalizer may hold it")


class Recreate(Delete):
    def plan(self) -> None:
        super().plan()
        self.plan_patch(self.change.patch or [])
        self.creation = self.run.journal.plan(f"create {self.target} again")
        keeping_pods = ["--cascade=orphan"] if self.target.kind == "StatefulSet" else []
        self.creation.undo = [self.run.kubectl(self.target, "delete", self.named, "--ignore-not-found", *keeping_pods)]
        if self.target.kind == _CLAIM:
            self.creation.caveat = f"Undoing deletes the new {self.target}, and any data written to it by then."

    def rehearse(self) -> None:
        super().rehearse()
        if (refusal := self._refusal(fresh(self.after))) and not self.awaits_earlier_step(refusal):
            raise refusal

    def perform(self) -> None:
        successor = fresh(self.patched(self.run.known[self.target]))
        # Admission learns of an earlier step's work a moment late.
        for last in patience.attempts(self.run.timeout):
            if not (refusal := self._refusal(successor)):
                break
            if last or not self.awaits_earlier_step(refusal):
                raise refusal
        self.run.guarded(self.target, self.send)
        self.wait_until_gone()
        self._create(fresh(self.patched(self.run.known[self.target])))

    def send(self, live: Document | None) -> None:
        super().send(live)
        self.run.known[self.target] = live or {}  # with its latest annotations

    def note_undo(self, restore: str) -> None:
        self.write.undo = [restore]

    def _create(self, successor: Document) -> None:
        for last in patience.attempts(self.run.timeout):
            try:
                with self.creation.under_way():
                    self.run.known[self.target] = self.run.real.create(self.target, successor)
            except StatusError as error:
                # A quota takes a moment to see that the original has gone.
                if last or not quota.is_refusal(error.said):
                    raise
            else:
                return

    def _refusal(self, successor: Document) -> StatusError | None:
        """Why the server would not take the successor once the original has gone."""
        refusal = self._dry_create(successor)
        if refusal and quota.is_refusal(refusal.said):
            of_original = self._dry_create(fresh(self.run.known[self.target]))
            if quota.fits_once_freed(refusal.said, of_original.said if of_original else ""):
                return None
        return refusal

    def _dry_create(self, manifest: Document) -> StatusError | None:
        try:
            self.run.dry.create(self.target, manifest)
        except StatusError as error:
            # That the name is taken is the server's last check, after validation and admission.
            return None if error.status == HTTPStatus.CONFLICT and "already exists" in error.said else error
        return None


class Evict(Step):
    def plan(self) -> None:
        self.preconditions = _preconditions(self.run.expected(self.target), "uid")
        self.write = self.run.journal.plan(f"evict {self.target}")
        self.write.caveat = "An eviction cannot be undone: the pod's controller makes another."

    def rehearse(self) -> None:
        self.run.dry.evict(self.target, self.preconditions)

    def perform(self) -> None:
        for attempt, last in enumerate(patience.attempts(self.run.timeout)):
            if sameness.is_replaced(self.run.real.fetch(self.target), self.run.known[self.target]):
                self.write.skip("which has been deleted already")
                return
            try:
                with self.write.under_way():
                    self.run.real.evict(self.target, self.preconditions)
            except StatusError as error:
                # The budget may be spent until the pod evicted before this one is back.
                if last or error.status != HTTPStatus.TOO_MANY_REQUESTS:
                    raise
                if not attempt:
                    console.say(f"Waiting to evict {self.target}: {error.said}")
            else:
                return


STEPS: dict[str, type[Step]] = {
    "patch": Patch,
    "restart": Restart,
    "create": Create,
    "delete": Delete,
    "recreate": Recreate,
    "evict": Evict,
}


def _is_within(operation: Operation, fields: set[tuple[str, ...]]) -> bool:
    return any(patches.steps(operation["path"])[: len(field)] == field for field in fields)


def _preconditions(document: Document, *fields: str) -> dict[str, str]:
    return {field: document["metadata"][field] for field in fields}


def _json(value: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(value)) + b"\n"
