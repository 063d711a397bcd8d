"""The step that creates a new object."""

from http import HTTPStatus
from time import sleep

from unpend.applying.object_diff import diff_objects
from unpend.applying.steps.step import ApplyStep
from unpend.delivery.kubectl.command_lines import POLICY_ACTIVATING_KINDS, POLICY_LOADING_SECONDS
from unpend.model.fixes import Change
from unpend.sources.api.client import ApiStatusError


class CreateStep(ApplyStep):
    """Creates an object from the fix's manifest."""

    def plan(self) -> None:
        self._manifest = self.change.manifest or {}
        self.context.planned_objects[self.target] = self._manifest
        self.diff = list(diff_objects({}, self._manifest))
        self._entry = self.context.journal.add_entry(f"create {self.target}")
        self._entry.undo_commands = [self.format_delete_command()]

    def dry_run(self) -> None:
        try:
            self.context.dry_run_client.create(self.target, self._manifest)
        except ApiStatusError as refusal:
            if not self._is_resolved_by_earlier_step(refusal):
                raise

    def perform(self) -> None:
        self.send_creation(self._entry, self._manifest)
        if self.target.kind in POLICY_ACTIVATING_KINDS:
            sleep(min(POLICY_LOADING_SECONDS, self.context.timeout))

    def list_remaining_commands(self) -> list[str]:
        [command] = self.context.format_change_commands(self.change)
        return self.list_creation_commands(self._entry, command)

    def _is_resolved_by_earlier_step(self, refusal: ApiStatusError) -> bool:
        if refusal.status == HTTPStatus.CONFLICT:
            return Change("delete", self.target) in self.earlier_changes
        return self.depends_on_earlier_step(refusal)
