"""Sets unpend's answer for each waiting pod beside the real scheduler's."""

from dataclasses import dataclass, replace

from conformance.control_plane.processes import TIMEOUT_SECONDS
from conformance.objects import (
    SELECTED_NODE,
    device_claim_names,
    is_waiting,
    key_of,
    name_of,
    namespace_of,
    of_kind,
    volume_claim_names,
)
from conformance.verdicts.case import Case
from conformance.verdicts.real_scheduler import RealScheduler
from conformance.verdicts.unpend_answers import UnpendCrashError, ask_unpend
from conformance.verdicts.verdict import Verdict

CRASHED = "crashed"


@dataclass(frozen=True)
class Comparison:
    """The two verdicts on one pod."""

    pod: str
    scheduler: Verdict
    unpend: Verdict
    excused: bool = False
    """Whether unpend left the answer open where it is allowed to."""

    @property
    def differences(self) -> tuple[str, ...]:
        return () if self.excused else self.scheduler.differences(self.unpend)


@dataclass(frozen=True)
class Trial:
    """A case, the dump of it that unpend read, and a comparison for each waiting pod."""

    case: Case
    dump: list[dict]
    comparisons: list[Comparison]

    @property
    def disagreements(self) -> list[Comparison]:
        return [comparison for comparison in self.comparisons if comparison.differences]


def run_trial(scheduler: RealScheduler, case: Case, timeout: float = TIMEOUT_SECONDS) -> Trial:
    dump, expected = scheduler.schedule(case, timeout)
    try:
        answers = ask_unpend(case, dump)
    except UnpendCrashError as error:
        answers = dict.fromkeys(expected, Verdict(CRASHED, message=str(error)))
    comparisons = [
        compare(pod, dump, expected[key_of(pod)], answers.get(key_of(pod), Verdict("not listed")))
        for pod in dump
        if is_waiting(pod)
    ]
    return Trial(case, dump, comparisons)


def compare(pod: dict, dump: list[dict], scheduler: Verdict, unpend: Verdict) -> Comparison:
    if unpend.outcome == "starting" and _is_volume_being_provisioned(pod, dump):
        unpend = replace(unpend, outcome="fits")
    # Which reason the scheduler gives can also hang on an allocation, and unpend then gives no message.
    lacks_only_message = scheduler.outcome == "unschedulable" and unpend == replace(scheduler, message=None)
    excused = (unpend.outcome == "unknown" or lacks_only_message) and _needs_device_allocation(pod, dump)
    return Comparison(key_of(pod), scheduler, unpend, excused)


def _is_volume_being_provisioned(pod: dict, dump: list[dict]) -> bool:
    claims = _select_by_name(of_kind("PersistentVolumeClaim", dump), namespace_of(pod), volume_claim_names(pod))
    return any(SELECTED_NODE in claim["metadata"].get("annotations", {}) for claim in claims)


def _needs_device_allocation(pod: dict, dump: list[dict]) -> bool:
    """Whether the answer needs an allocator. It does not where a class is missing, or there are no devices at all."""
    claims = _select_by_name(of_kind("ResourceClaim", dump), namespace_of(pod), device_claim_names(pod))
    wanted_classes = {
        request["exactly"]["deviceClassName"]
        for claim in claims
        if not claim.get("status", {}).get("allocation")
        for request in claim["spec"]["devices"].get("requests", [])
    }
    classes = {name_of(device_class) for device_class in of_kind("DeviceClass", dump)}
    return bool(wanted_classes and wanted_classes <= classes and of_kind("ResourceSlice", dump))


def _select_by_name(objects: list[dict], namespace: str, names: list[str]) -> list[dict]:
    return [manifest for manifest in objects if namespace_of(manifest) == namespace and name_of(manifest) in names]
