"""What the steps of one fix share."""

from collections.abc import Callable
from http import HTTPStatus

from unpend.applying import change_detection, polling
from unpend.applying.change_detection import ObjectChangedError
from unpend.applying.journal import Journal
from unpend.applying.object_client import Document, ObjectClient
from unpend.delivery.kubectl.command_lines import build_kubectl_commands, find_live_object, format_kubectl_command
from unpend.errors import ClusterError
from unpend.model.connection_flags import ConnectionFlags
from unpend.model.fixes import Change, Reference
from unpend.model.patches import PatchOperation
from unpend.sources.api.client import ApiClient, ApiStatusError
from unpend.view import ClusterView

_CONFLICT_SECONDS = 5


class ApplyContext:
    def __init__(self, view: ClusterView, api: ApiClient, access: ConnectionFlags) -> None:
        self.timeout = polling.read_apply_timeout()
        self.client, self.dry_run_client = ObjectClient(api), ObjectClient(api, dry_run=True)
        self.journal = Journal()
        # Each object as it was shown to the user, or as the latest step left it.
        self.last_seen: dict[Reference, Document] = {}
        # While planning: each object as the steps so far would leave it, and the patch that leads there.
        self.planned: dict[Reference, Document] = {}
        self.patches: dict[Reference, list[PatchOperation]] = {}
        self.changes: list[Change] = []
        self._view, self._access = view, access

    def get_planned_object(self, target: Reference) -> Document:
        """The object that the next step to be planned will find."""
        if target not in self.planned:
            live, simulated = self.client.fetch(target), find_live_object(self._view.cluster, target)
            if live is None:
                raise ObjectChangedError(target, "been deleted")
            if simulated and not change_detection.matches_simulated_object(live, simulated):
                raise ObjectChangedError(target)
            self.last_seen[target] = self.planned[target] = live
        return self.planned[target]

    def retry_on_conflict(self, target: Reference, write: Callable[[Document | None], None]) -> None:
        """Hands `write` the object as it is now; again if someone else, such as its controller, wrote first."""
        for _ in polling.poll_with_backoff(_CONFLICT_SECONDS):
            try:
                return write(self.client.fetch(target))
            except ApiStatusError as error:
                if error.status != HTTPStatus.CONFLICT:
                    raise
        raise ClusterError(f"{target} keeps changing: for {_CONFLICT_SECONDS}s, someone else always wrote first")

    def require_unchanged(self, target: Reference, live: Document | None) -> Document:
        if live is None or "deletionTimestamp" in live["metadata"]:
            raise ObjectChangedError(target, "been deleted")
        if not change_detection.is_unchanged(live, self.last_seen[target]):
            raise ObjectChangedError(target)
        return live

    def format_kubectl_command(self, target: Reference, *arguments: str) -> str:
        return format_kubectl_command(self._view, self._access, target.namespace, *arguments)

    def format_change_commands(self, change: Change) -> list[str]:
        return build_kubectl_commands([change], self._view, self._access)
