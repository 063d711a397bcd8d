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
    """Returns the smallest case found in that time which still has the pod, and for which `holds` is true."""
    shrinker = _Shrinker(case, pod_key, holds, time.monotonic() + seconds)
    shrinker.drop_unrelated_objects()
    shrinker.drop_objects()
    shrinker.drop_fields()
    shrinker.drop_objects()
    return shrinker.best


class _Shrinker:
    """Keeps in `best` the smallest case so far."""

    def __init__(self, case: Case, pod_key: str, holds: Callable[[Case], bool], deadline: float):
        self.best = case
        self._pod_key = pod_key
        self._holds = holds
        self._deadline = deadline

    def drop_unrelated_objects(self) -> None:
        """Tries a few large cuts that usually work."""
        self._try_keeping(lambda manifest: not is_waiting(manifest) or self._is_subject(manifest))
        self._try_keeping(lambda manifest: manifest["kind"] != "Pod" or is_waiting(manifest))
        self._drop_unused_claims()
        for name in map(name_of, of_kind("Node", self.best.objects)):
            if self._try_keeping(lambda manifest, name=name: _node_of(manifest) in {None, name}):
                break
        self._drop_unused_claims()

    def drop_objects(self) -> None:
        self._try_case(replace(self.best, scheduler_config=None))
        optional = [index for index, manifest in enumerate(self.best.objects) if not self._is_needed(manifest)]
        self._drop_most([("objects", index) for index in optional])

    def drop_fields(self) -> None:
        depth = 1
        while paths := list(_find_optional_fields(self.best, depth)):
            self._drop_most(paths)
            depth += 1

    def _drop_most(self, paths: list[tuple]) -> None:
        """Tries to drop all the paths at once, then each half of a group that could not go."""
        start = self.best
        dropped = []
        groups = [paths]
        while groups:
            group = groups.pop(0)
            if self._try_case(_without_paths(start, dropped + group)):
                dropped += group
            elif len(group) > 1 and time.monotonic() < self._deadline:
                groups += [group[: len(group) // 2], group[len(group) // 2 :]]

    def _drop_unused_claims(self) -> None:
        pods = of_kind("Pod", self.best.objects)
        used = {name for pod in pods for name in volume_claim_names(pod) + device_claim_names(pod)}

        def is_used(manifest: dict) -> bool:
            if manifest["kind"] == "PersistentVolume":
                return "claimRef" not in manifest["spec"] or manifest["spec"]["claimRef"]["name"] in used
            return manifest["kind"] not in {"PersistentVolumeClaim", "ResourceClaim"} or name_of(manifest) in used

        self._try_keeping(is_used)

    def _try_keeping(self, is_wanted: Callable[[dict], bool]) -> bool:
        objects = [manifest for manifest in self.best.objects if is_wanted(manifest) or self._is_needed(manifest)]
        return self._try_case(replace(self.best, objects=objects))

    def _try_case(self, case: Case) -> bool:
        """Makes the case the best one if the property still holds, and returns whether it does."""
        if case == self.best:
            return True
        if time.monotonic() < self._deadline and _can_be_scheduled(case) and self._holds(case):
            self.best = case
            return True
        return False

    def _is_subject(self, manifest: dict) -> bool:
        return manifest["kind"] == "Pod" and key_of(manifest) == self._pod_key

    def _is_needed(self, manifest: dict) -> bool:
        return self._is_subject(manifest) or name_of(manifest) == PLACEHOLDER


def _node_of(manifest: dict) -> str | None:
    return name_of(manifest) if manifest["kind"] in {"Node", "CSINode"} else manifest.get("spec", {}).get("nodeName")


def _can_be_scheduled(case: Case) -> bool:
    """False where the scheduler would never try a pod, or where no real cluster would look like this."""
    if not of_kind("Node", case.objects):
        return False
    namespaces = {name_of(namespace) for namespace in of_kind("Namespace", case.objects)} | {None, "default"}
    if any(namespace_of(manifest) not in namespaces for manifest in case.objects):
        return False
    device_claims = {name_of(claim) for claim in of_kind("ResourceClaim", case.objects)}
    schedulers = {profile["schedulerName"] for profile in _list_profiles(case)} | {None, "default-scheduler"}
    for pod in filter(is_waiting, case.objects):
        claim_names = device_claim_names(pod)
        if not device_claims.issuperset(claim_names) or len(claim_names) != len(pod["spec"].get("resourceClaims", [])):
            return False
        if pod["spec"].get("schedulerName") not in schedulers:
            return False
    return True


def _list_profiles(case: Case) -> list[dict]:
    return (case.scheduler_config or {}).get("profiles", [])


def _find_optional_fields(case: Case, depth: int) -> Iterator[tuple]:
    for index, manifest in enumerate(case.objects):
        if name_of(manifest) != PLACEHOLDER:
            yield from _find_optional_paths(manifest, ("objects", index), depth)
    for index, profile in enumerate(_list_profiles(case)):
        for field in profile.keys() & {"plugins", "pluginConfig"}:
            yield from _find_optional_paths(profile[field], ("scheduler_config", "profiles", index, field), depth)


def _find_optional_paths(value, path: tuple, depth: int) -> Iterator[tuple]:
    """Yields the paths that may be dropped, and have `depth` steps that may be dropped."""
    if not isinstance(value, dict | list):
        return
    children = value.items() if isinstance(value, dict) else enumerate(value)
    is_only_item = isinstance(value, list) and len(value) == 1
    for step, child in children:
        if step in KEPT_WHOLE:
            continue
        if step in KEPT_IN_PART or is_only_item:
            yield from _find_optional_paths(child, (*path, step), depth)
        elif depth == 1:
            yield (*path, step)
        else:
            yield from _find_optional_paths(child, (*path, step), depth - 1)


def _without_paths(case: Case, paths: list[tuple]) -> Case:
    fields = json.loads(json.dumps(vars(case)))  # unlike a deep copy, this separates values that were shared
    for *steps, last in sorted(paths, reverse=True):  # later items first, so that indexes stay true
        parent = fields
        for step in steps:
            parent = parent[step]
        del parent[last]
    return Case(**fields)
