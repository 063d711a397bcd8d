"""What the steps of one fix share, and the checks that keep them from overwriting someone else's change."""

from collections.abc import Callable
from http import HTTPStatus

from unpend.applying import change_detection, console, polling
from unpend.applying.change_detection import ObjectChangedError
from unpend.applying.journal import Journal
from unpend.applying.object_client import Document, ObjectClient
from unpend.applying.object_diff import hide_quoted_secrets
from unpend.cluster.references import find_object
from unpend.delivery.kubectl.command_lines import build_kubectl_commands, format_kubectl
from unpend.errors import ClusterError
from unpend.model.fixes import Change, Reference
from unpend.model.patches import PatchOperation
from unpend.sources.api.client import ApiClient, ApiStatusError
from unpend.text.english import to_safe_line
from unpend.view import ClusterView

_CONFLICT_SECONDS = 5


class ApplyContext:
    """The clients and the journal for one fix, and what is known of each object that the fix touches."""

    def __init__(self, view: ClusterView, api: ApiClient) -> None:
        self.view = view
        self.timeout = polling.read_apply_timeout()
        self.client = ObjectClient(api, self._show_warning)
        self.dry_run_client = ObjectClient(api, self._show_warning, dry_run=True)
        # For dry runs of objects that are no part of the fix, whose warnings would mislead.
        self.probe_client = ObjectClient(api, dry_run=True)
        # Every warning of the server, in order and with its repetitions.
        self.warnings: list[str] = []
        self.journal = Journal()
        # Each object as it was shown to the user, or as the latest step left it.
        self.last_seen: dict[Reference, Document] = {}
        # Each object as the steps that are planned so far would leave it, and the patch that leads there.
        self.planned_objects: dict[Reference, Document] = {}
        self.planned_patches: dict[Reference, list[PatchOperation]] = {}

    def load_planned_object(self, target: Reference) -> Document:
        """Returns the object as the next step will find it. The first call for an object fetches it."""
        if target not in self.planned_objects:
            live = self._fetch_as_simulated(target)
            self.last_seen[target] = live
            self.planned_objects[target] = live
        return self.planned_objects[target]

    def _fetch_as_simulated(self, target: Reference) -> Document:
        live = self.client.fetch(target)
        if live is None:
            raise ObjectChangedError(target, "been deleted")
        simulated = find_object(self.view.cluster, target)
        if simulated and not change_detection.matches_simulated_object(live, simulated):
            raise ObjectChangedError(target)
        return live

    def retry_on_conflict(self, target: Reference, write: Callable[[Document | None], None]) -> None:
        """Fetches the object and calls `write` with it. Does both again if someone else wrote in between.

        That is usually the object's controller, updating the status. `write` gets None if the object is gone.
        """
        for _ in polling.poll_with_backoff(_CONFLICT_SECONDS):
            try:
                write(self.client.fetch(target))
            except ApiStatusError as error:
                if error.status not in (HTTPStatus.CONFLICT, HTTPStatus.NOT_FOUND):
                    raise
            else:
                return
        raise ClusterError(f"{target} keeps changing: for {_CONFLICT_SECONDS}s, someone else always wrote first")

    def require_unchanged(self, target: Reference, live: Document | None) -> Document:
        """Returns `live`, after checking that it still has the uid, labels and spec that were last seen."""
        if live is None or change_detection.is_being_deleted(live):
            raise ObjectChangedError(target, "been deleted")
        if not change_detection.is_unchanged(live, self.last_seen[target]):
            raise ObjectChangedError(target)
        return live

    def hide_secrets(self, server_text: str) -> str:
        """Hides what the server's text quotes of the secrets in the fix's objects."""
        return hide_quoted_secrets(server_text, [*self.last_seen.values(), *self.planned_objects.values()])

    def _show_warning(self, warning: str) -> None:
        if warning not in self.warnings:
            console.print_lines(f"The server warns: {to_safe_line(self.hide_secrets(warning))}.")
        self.warnings.append(warning)

    def format_kubectl(self, target: Reference, *arguments: str) -> str:
        return format_kubectl(self.view, *arguments, namespace=target.namespace)

    def format_change_commands(self, change: Change) -> list[str]:
        return build_kubectl_commands([change], self.view)
