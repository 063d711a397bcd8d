"""What the steps of one fix share."""

from collections.abc import Callable
from http import HTTPStatus

from unpend.applying import patience, sameness
from unpend.applying.journal import Journal
from unpend.applying.objects import Document, Objects
from unpend.applying.sameness import ChangedError
from unpend.delivery.kubectl import commands, kubectl, live_object
from unpend.diagnosis.setting import Setting
from unpend.errors import ClusterError
from unpend.model.changes import Change, Reference
from unpend.model.patches import Operation
from unpend.sources.api import Api, StatusError
from unpend.sources.kubeconfig import Access

_CONFLICT_SECONDS = 5


class Run:
    def __init__(self, setting: Setting, api: Api, access: Access) -> None:
        self.timeout = patience.timeout()
        self.real, self.dry = Objects(api), Objects(api, dry_run=True)
        self.journal = Journal()
        # Each object as it was shown to the user, or as the latest step left it.
        self.known: dict[Reference, Document] = {}
        # While planning: each object as the steps so far would leave it, and the patch that leads there.
        self.planned: dict[Reference, Document] = {}
        self.patches: dict[Reference, list[Operation]] = {}
        self.changes: list[Change] = []
        self._setting, self._access = setting, access

    def expected(self, target: Reference) -> Document:
        """The object that the next step to be planned will find."""
        if target not in self.planned:
            live, simulated = self.real.fetch(target), live_object(self._setting.cluster, target)
            if live is None:
                raise ChangedError(target, "been deleted")
            if simulated and not sameness.is_simulated(live, simulated):
                raise ChangedError(target)
            self.known[target] = self.planned[target] = live
        return self.planned[target]

    def guarded(self, target: Reference, write: Callable[[Document | None], None]) -> None:
        """Hands `write` the object as it is now; again if someone else, such as its controller, wrote first."""
        for _ in patience.attempts(_CONFLICT_SECONDS):
            try:
                return write(self.real.fetch(target))
            except StatusError as error:
                if error.status != HTTPStatus.CONFLICT:
                    raise
        raise ClusterError(f"{target} keeps changing: for {_CONFLICT_SECONDS}s, someone else always wrote first")

    def unchanged(self, target: Reference, live: Document | None) -> Document:
        if live is None or "deletionTimestamp" in live["metadata"]:
            raise ChangedError(target, "been deleted")
        if not sameness.is_unchanged(live, self.known[target]):
            raise ChangedError(target)
        return live

    def kubectl(self, target: Reference, *arguments: str) -> str:
        return kubectl(self._setting, self._access, target.namespace, *arguments)

    def commands(self, change: Change) -> list[str]:
        return commands([change], self._setting, self._access)
