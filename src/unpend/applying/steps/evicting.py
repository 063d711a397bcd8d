"""The step that evicts a running pod."""

from functools import partial
from http import HTTPStatus

from unpend.applying import change_detection, console, polling
from unpend.applying.steps.step import ApplyStep, build_preconditions
from unpend.applying.writes import send_write
from unpend.sources.api.client import ApiStatusError


class EvictStep(ApplyStep):
    """Evicts a pod through the eviction API, which respects its disruption budget. A later pod of its name is safe."""

    def plan(self) -> None:
        self._preconditions = build_preconditions(self.context.load_planned_object(self.target), "uid")
        self._entry = self.context.journal.add_entry(f"evict {self.target}")
        self._entry.undo_warning = "An eviction cannot be undone: the pod's controller makes another."

    def dry_run(self) -> None:
        self.context.dry_run_client.evict(self.target, self._preconditions)

    def perform(self) -> None:
        evict = partial(self.context.client.evict, self.target, self._preconditions)
        for attempt, is_last_try in enumerate(polling.poll_with_backoff(self.context.timeout)):
            live = self.context.client.fetch(self.target)
            if change_detection.is_gone(live, self.context.last_seen[self.target]):
                self._entry.skip("which has been deleted already")
                return
            try:
                send_write(self._entry, evict, self.is_gone_or_going)
            except ApiStatusError as refusal:
                # The budget may be spent until the pod that was evicted before this one is back.
                if is_last_try or refusal.status != HTTPStatus.TOO_MANY_REQUESTS:
                    raise
                if attempt == 0:
                    console.print_lines(f"Waiting to evict {self.target}: {refusal.server_message}")
            else:
                return

    def list_remaining_commands(self) -> list[str]:
        if not self._entry.is_outstanding:
            return []
        [command] = self.context.format_change_commands(self.change)
        return [self.format_if_same_object(command, unless_terminating=True)]
