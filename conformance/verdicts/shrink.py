"""Cuts a case down, first by objects and then by fields, for as long as a property of it holds."""

import json
import time
from collections.abc import Callable, Iterator
from dataclasses import replace

from conformance.objects import (
    PLACEHOLDER,
    device_claim_names,
    is_waiting,
    key_of,
    name_of,
    namespace_of,
    of_kind,
    volume_claim_names,
)
from conformance.verdicts.case import Case

# Without these an object is invalid, or the scheduler's verdict is left to chance or changes the cluster.
KEPT_WHOLE = {"apiVersion", "kind", "name", "namespace", "uid", "image", "startTime", "pods", "reservedFor", "nodeName"}
KEPT_IN_PART = {"metadata", "spec", "status", "containers", "allocatable"}


def shrink(case: Case, pod_key: str, holds: Callable[[Case], bool], seconds: float) -> Case:
    """The smallest case found in that time which still has the pod, and for which `holds` is true."""
    shrinker = _Shrinker(case, pod_key, holds, time.monotonic() + seconds)
    shrinker.drop_bystanders()
    shrinker.drop_objects()
    shrinker.drop_fields()
    shrinker.drop_objects()
    return shrinker.best


class _Shrinker:
    def __init__(self, case: Case, pod_key: str, holds: Callable[[Case], bool], deadline: float):
        self.best = case
        self._pod_key = pod_key
        self._holds = holds
        self._deadline = deadline

    def drop_bystanders(self) -> None:
        """A few large cuts that usually work."""
        self._keep(lambda item: not is_waiting(item) or self._is_subject(item))
        self._keep(lambda item: item["kind"] != "Pod" or is_waiting(item))
        self._drop_unused_claims()
        for name in map(name_of, of_kind("Node", self.best.objects)):
            if self._keep(lambda item, name=name: _node_of(item) in {None, name}):
                break
        self._drop_unused_claims()

    def drop_objects(self) -> None:
        self._adopt(replace(self.best, scheduler_config=None))
        start = self.best
        optional = [index for index, item in enumerate(start.objects) if not self._is_needed(item)]
        self._drop_most(optional, lambda dropped: _without(start, [("objects", index) for index in dropped]))

    def drop_fields(self) -> None:
        depth = 1
        while parts := list(_optional_fields(self.best, depth)):
            self._drop_most(parts, lambda dropped, start=self.best: _without(start, dropped))
            depth += 1

    def _drop_most(self, parts: list, without: Callable[[list], Case]) -> None:
        """Tries all the parts at once, then each half of a group that could not go."""
        dropped, groups = [], [parts]
        while groups:
            group = groups.pop(0)
            if self._adopt(without(dropped + group)):
                dropped += group
            elif len(group) > 1 and time.monotonic() < self._deadline:
                groups += [group[: len(group) // 2], group[len(group) // 2 :]]

    def _drop_unused_claims(self) -> None:
        pods = of_kind("Pod", self.best.objects)
        used = {name for pod in pods for name in volume_claim_names(pod) + device_claim_names(pod)}

        def is_used(item: dict) -> bool:
            if item["kind"] == "PersistentVolume":
                return "claimRef" not in item["spec"] or item["spec"]["claimRef"]["name"] in used
            return item["kind"] not in {"PersistentVolumeClaim", "ResourceClaim"} or name_of(item) in used

        self._keep(is_used)

    def _keep(self, wanted: Callable[[dict], bool]) -> bool:
        objects = [item for item in self.best.objects if wanted(item) or self._is_needed(item)]
        return self._adopt(replace(self.best, objects=objects))

    def _adopt(self, case: Case) -> bool:
        if case == self.best:
            return True
        if time.monotonic() < self._deadline and _can_be_judged(case) and self._holds(case):
            self.best = case
            return True
        return False

    def _is_subject(self, item: dict) -> bool:
        return item["kind"] == "Pod" and key_of(item) == self._pod_key

    def _is_needed(self, item: dict) -> bool:
        return self._is_subject(item) or name_of(item) == PLACEHOLDER


def _node_of(item: dict) -> str | None:
    return name_of(item) if item["kind"] in {"Node", "CSINode"} else item.get("spec", {}).get("nodeName")


def _can_be_judged(case: Case) -> bool:
    """False where the scheduler would never try a pod, or where no real cluster would look like this."""
    namespaces = {name_of(item) for item in of_kind("Namespace", case.objects)} | {None, "default"}
    device_claims = {name_of(item) for item in of_kind("ResourceClaim", case.objects)}
    schedulers = {profile["schedulerName"] for profile in (case.scheduler_config or {}).get("profiles", [])}
    return (
        bool(of_kind("Node", case.objects))
        and all(namespace_of(item) in namespaces for item in case.objects)
        and all(
            device_claims.issuperset(device_claim_names(pod))
            and len(device_claim_names(pod)) == len(pod["spec"].get("resourceClaims", []))
            and pod["spec"].get("schedulerName") in {None, "default-scheduler", *schedulers}
            for pod in case.objects
            if is_waiting(pod)
        )
    )


def _optional_fields(case: Case, depth: int) -> Iterator[tuple]:
    for index, item in enumerate(case.objects):
        if name_of(item) != PLACEHOLDER:
            yield from _paths(item, ("objects", index), depth)
    for index, profile in enumerate((case.scheduler_config or {}).get("profiles", [])):
        for field in profile.keys() & {"plugins", "pluginConfig"}:
            yield from _paths(profile[field], ("scheduler_config", "profiles", index, field), depth)


def _paths(value, path: tuple, depth: int) -> Iterator[tuple]:
    """The paths that may be dropped, with `depth` such steps in them."""
    children = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for step, child in children:
        if step in KEPT_IN_PART or (isinstance(value, list) and len(value) == 1):
            yield from _paths(child, (*path, step), depth)
        elif step not in KEPT_WHOLE:
            yield from [(*path, step)] if depth == 1 else _paths(child, (*path, step), depth - 1)


def _without(case: Case, paths: list[tuple]) -> Case:
    fields = json.loads(json.dumps(vars(case)))  # unlike a deep copy, this parts values that were shared
    for *steps, last in sorted(paths, reverse=True):  # later items first, so that indexes stay true
        parent = fields
        for step in steps:
            parent = parent[step]
        del parent[last]
    return Case(**fields)
