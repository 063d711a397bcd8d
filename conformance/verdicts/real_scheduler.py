"""Gets the real scheduler's verdict on each waiting pod, as if it were the next one in the queue."""

import threading
import time
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import closing, contextmanager

from conformance.control_plane.plane import ControlPlane
from conformance.control_plane.processes import TIMEOUT_SECONDS, Process
from conformance.objects import find_condition, is_nominated, is_waiting, key_of, of_kind
from conformance.verdicts.case import Case
from conformance.verdicts.extender import Extender, find_feasible_nodes, is_preemption_refused
from conformance.verdicts.store import APISERVER_FLAGS, Store
from conformance.verdicts.verdict import Verdict


class RealScheduler:
    """A control plane on which a fresh kube-scheduler tries each waiting pod of a case, and binds none."""

    def __init__(self, plane: ControlPlane, cancelled: threading.Event):
        self._cancelled = cancelled
        self._plane = plane
        self._store = Store(plane)

    def schedule(self, case: Case, timeout: float = TIMEOUT_SECONDS) -> tuple[list[dict], dict[str, Verdict]]:
        """Returns the cluster as dumped before the scheduler ran, and the verdicts by `namespace/name`."""
        if self._cancelled.is_set():
            raise CancelledError
        self._store.replace_cluster(case.objects)
        dump = self._store.dump()
        waiting = [pod for pod in dump if is_waiting(pod)]
        nominated_pods = [pod for pod in waiting if is_nominated(pod)]
        other_pods = [pod for pod in waiting if not is_nominated(pod)]
        # An attempt can end a nomination, which other pods would notice, so each nominated pod gets its own round.
        rounds = [[pod] for pod in nominated_pods]
        if other_pods:
            rounds.insert(0, other_pods)
        verdicts = {}
        for pods in rounds:
            if nominated_pods:
                self._set_up_round(pods, waiting)
            verdicts |= self._run_scheduler(pods, dump, case.scheduler_config or {}, timeout)
        return dump, verdicts

    def _set_up_round(self, tried_pods: list[dict], waiting: list[dict]) -> None:
        for pod in waiting:
            if pod in tried_pods:
                self._store.replace_pod(pod)
            elif is_nominated(pod):
                # Only a search for victims ends a nomination. A gate would not do: it hides the nomination.
                self._store.replace_pod(pod | {"spec": pod["spec"] | {"preemptionPolicy": "Never"}})
            else:
                self._store.remove_pod(pod)

    def _run_scheduler(self, pods: list[dict], dump: list[dict], config: dict, timeout: float) -> dict[str, Verdict]:
        """Starts a new scheduler, which has read the whole cluster before its first attempt and remembers no other."""
        since = self._plane.api.read_resource_version()
        with (
            Extender() as extender,
            self._plane.start_scheduler(config | {"extenders": [extender.config]}) as scheduler,
        ):
            conditions = self._wait_for_first_conditions({key_of(pod) for pod in pods}, since, scheduler, timeout)
        keys_by_uid = {pod["metadata"]["uid"]: key_of(pod) for pod in of_kind("Pod", dump)}
        verdicts = {}
        for pod in pods:
            victim_uids = extender.victims_by_pod.get(pod["metadata"]["uid"])
            verdicts[key_of(pod)] = _read_verdict(conditions[key_of(pod)], victim_uids, keys_by_uid)
        return verdicts

    def _wait_for_first_conditions(
        self, keys: set[str], since: str, scheduler: Process, timeout: float
    ) -> dict[str, dict]:
        """Returns the first PodScheduled condition that each pod gets."""
        conditions = {}
        deadline = time.monotonic() + timeout
        while time.monotonic() < deadline:
            with closing(self._plane.api.watch("v1", "Pod", since, seconds=2)) as changes:
                for pod in changes:
                    since = pod["metadata"]["resourceVersion"]
                    if condition := find_condition(pod, "PodScheduled"):
                        conditions.setdefault(key_of(pod), condition)
                    if keys <= conditions.keys():
                        return conditions
            scheduler.check_running()
        raise TimeoutError(f"the scheduler did not try {sorted(keys - conditions.keys())} in {timeout:g} s")


@contextmanager
def start_real_scheduler(release: str, cancelled: threading.Event | None = None) -> Iterator[RealScheduler]:
    """Another thread can end the work by setting `cancelled`."""
    with ControlPlane(release, apiserver_flags=APISERVER_FLAGS) as plane:
        yield RealScheduler(plane, cancelled or threading.Event())


def _read_verdict(condition: dict, victim_uids: dict[str, list[str]] | None, keys_by_uid: dict[str, str]) -> Verdict:
    message = condition["message"]
    if condition["reason"] != "Unschedulable":
        return Verdict(condition["reason"], message=message)
    if feasible := find_feasible_nodes(message):
        return Verdict("fits", feasible=feasible)
    if is_preemption_refused(message):
        victims = {node: sorted(keys_by_uid[uid] for uid in uids) for node, uids in sorted(victim_uids.items())}
        return Verdict("preempts", message=message.partition(". ")[0] + ".", victims=victims)
    return Verdict("unschedulable", message=message)
