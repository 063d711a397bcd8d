"""Gets the real scheduler's verdict on each waiting pod, as if it were the next one in the queue."""

import threading
import time
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import closing, contextmanager

from conformance.control_plane.plane import ControlPlane
from conformance.control_plane.processes import TIMEOUT_SECONDS, Process
from conformance.objects import is_nominated, is_waiting, key_of, of_kind
from conformance.verdicts.case import Case
from conformance.verdicts.extender import Extender, feasible_nodes_in, preemption_was_refused
from conformance.verdicts.store import APISERVER_FLAGS, Store
from conformance.verdicts.verdict import Verdict


class Judge:
    def __init__(self, plane: ControlPlane, cancelled: threading.Event):
        self._cancelled = cancelled
        self._plane = plane
        self._store = Store(plane)

    def hear(self, case: Case, timeout: float = TIMEOUT_SECONDS) -> tuple[list[dict], dict[str, Verdict]]:
        """The cluster as dumped before the scheduler ran, and the verdicts by `namespace/name`."""
        if self._cancelled.is_set():
            raise CancelledError
        self._store.replace_cluster(case.objects)
        dump = self._store.dump()
        waiting = [pod for pod in dump if is_waiting(pod)]
        nominees = [pod for pod in waiting if is_nominated(pod)]
        others = [pod for pod in waiting if not is_nominated(pod)]
        verdicts = {}
        # An attempt can end a nomination, which other pods would notice, so each nominee gets a round of its own.
        for pods in filter(None, [others, *([nominee] for nominee in nominees)]):
            if nominees:
                self._set_up_round(pods, waiting)
            verdicts |= self._run_scheduler(pods, dump, case.scheduler_config or {}, timeout)
        return dump, verdicts

    def _set_up_round(self, judged: list[dict], waiting: list[dict]) -> None:
        for pod in waiting:
            if pod in judged:
                self._store.replace_pod(pod)
            elif is_nominated(pod):
                # Only a search for victims ends a nomination. A gate would not do: it hides the nomination.
                self._store.replace_pod(pod | {"spec": pod["spec"] | {"preemptionPolicy": "Never"}})
            else:
                self._store.remove_pod(pod)

    def _run_scheduler(self, pods: list[dict], dump: list[dict], config: dict, timeout: float) -> dict[str, Verdict]:
        """A new scheduler has read the whole cluster before its first attempt, and remembers no other."""
        since = self._plane.api.request("GET", "/api/v1/pods?limit=1")["metadata"]["resourceVersion"]
        with Extender() as extender:
            scheduler = self._plane.start_scheduler(config | {"extenders": [extender.config]})
            try:
                conditions = self._first_conditions({key_of(pod) for pod in pods}, since, scheduler, timeout)
            finally:
                scheduler.stop()
        keys_by_uid = {pod["metadata"]["uid"]: key_of(pod) for pod in of_kind("Pod", dump)}
        return {
            key_of(pod): _verdict(
                conditions[key_of(pod)], extender.victims_by_pod.get(pod["metadata"]["uid"]), keys_by_uid
            )
            for pod in pods
        }

    def _first_conditions(self, keys: set[str], since: str, scheduler: Process, timeout: float) -> dict[str, dict]:
        conditions = {}
        deadline = time.monotonic() + timeout
        while time.monotonic() < deadline:
            with closing(self._plane.api.watch("v1", "Pod", since, seconds=2)) as changes:
                for pod in changes:
                    since = pod["metadata"]["resourceVersion"]
                    for condition in pod["status"].get("conditions", []):
                        if condition["type"] == "PodScheduled":
                            conditions.setdefault(key_of(pod), condition)
                    if keys <= conditions.keys():
                        return conditions
            scheduler.check_running()
        raise TimeoutError(f"the scheduler did not try {sorted(keys - conditions.keys())} in {timeout:g} s")


@contextmanager
def start_judge(release: str, cancelled: threading.Event | None = None) -> Iterator[Judge]:
    """Another thread can end the judge's work by setting `cancelled`."""
    with ControlPlane(release, apiserver_flags=APISERVER_FLAGS) as plane:
        yield Judge(plane, cancelled or threading.Event())


def _verdict(condition: dict, victim_uids: dict[str, list[str]] | None, keys_by_uid: dict[str, str]) -> Verdict:
    message = condition["message"]
    if condition["reason"] != "Unschedulable":
        return Verdict(condition["reason"], message=message)
    if feasible := feasible_nodes_in(message):
        return Verdict("fits", feasible=feasible)
    if preemption_was_refused(message):
        victims = {node: sorted(keys_by_uid[uid] for uid in uids) for node, uids in sorted(victim_uids.items())}
        return Verdict("preempts", message=message.partition(". ")[0] + ".", victims=victims)
    return Verdict("unschedulable", message=message)
