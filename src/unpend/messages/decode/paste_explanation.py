"""Explains all that a paste holds, and puts the explanation to read first on top."""

from collections.abc import Iterable, Sequence
from typing import get_args

from msgspec.structs import replace

from unpend.catalog.causes.containers import CONTAINER_FAILED, OUT_OF_MEMORY
from unpend.catalog.operators.operator_profiles import OperatorProfile
from unpend.messages.decode import logs
from unpend.messages.decode.case_explanation import explain_case
from unpend.messages.decode.cases import Case, group_into_cases
from unpend.messages.decode.explanations import Explanation, Weight
from unpend.messages.decode.object_tables import explain_object_rows
from unpend.messages.decode.pod_tables import explain_broken_table, explain_tables, find_only_row_that_fits
from unpend.messages.decode.status_mentions import is_unexplained_crash
from unpend.messages.paste.pasted_messages import Paste
from unpend.model.meta import ObjectRef

# The cases with no status are those of a log, and come in the order of their size. The rest would not be shown.
_MAX_CASES_WITHOUT_STATUS = 200
_CODES_OF_ONE_TRY = (CONTAINER_FAILED.code, OUT_OF_MEMORY.code)


def explain_paste(paste: Paste, profiles: Sequence[OperatorProfile]) -> tuple[list[Explanation], int]:
    """Returns the explanations, and the number of cases that were left unexplained.

    Objects that are well are told of only if nothing is wrong.
    """
    cases = group_into_cases(paste)
    if len(cases) == 1:
        _name_pod_from_table(cases[0], paste)
    described = [case for case in cases if case.objects[0].description.has_state]
    others = [case for case in cases if not case.objects[0].description.has_state]
    # A log does not say whose it is.
    has_one_pod = sum(case.objects[0].kind == "Pod" for case in described) == 1
    log_lines = logs.find_container_log(paste.log_blocks)
    explanations = _merge_equal(
        explanation
        for case in (*described, *others[:_MAX_CASES_WITHOUT_STATUS])
        if (explanation := explain_case(case, paste.messages, profiles, log_lines if has_one_pod else ()))
    )

    explained_names = {name.rpartition("/")[2] for explanation in explanations for name in explanation.pods}
    explanations += explain_tables(paste.pod_rows, paste.node_rows, explained_names)
    explanations += explain_object_rows(paste.object_rows, explanations)
    log = logs.explain_log(paste.log_blocks) if log_lines else None
    if log and all(explanation.cause_code != log.cause_code for explanation in explanations):
        # The log answers the back-off, which names no pod and only says to read it.
        explanations = [other for other in explanations if other.pods or not is_unexplained_crash(other)]
        explanations.append(log)
    explanations = _excuse_pods_of_completed_jobs(explanations, paste)
    explanations.sort(key=lambda explanation: get_args(Weight).index(explanation.weight))
    troubled = [explanation for explanation in explanations if explanation.weight != "well"]
    if not troubled and paste.has_broken_row and (paste.pod_rows or paste.node_rows or paste.object_rows):
        troubled = [explain_broken_table()]
    return _drop_workloads_told_by_parts(troubled) or explanations, len(others[_MAX_CASES_WITHOUT_STATUS:])


def _excuse_pods_of_completed_jobs(explanations: list[Explanation], paste: Paste) -> list[Explanation]:
    """A Job keeps the pods of its failed tries."""
    jobs = {row.name for row in paste.object_rows if (row.kind, row.status) == ("Job", "Complete")}
    jobs |= {
        ref.name for other in explanations if other.weight == "well" for ref in other.other_objects if ref.kind == "Job"
    }

    def excuse(explanation: Explanation) -> Explanation:
        owners = {_drop_last_part(pod.rpartition("/")[2]) for pod in explanation.pods}
        if not owners or not owners <= jobs or explanation.cause_code not in _CODES_OF_ONE_TRY:
            return explanation
        summary = f"{explanation.summary} Its Job has completed since, so that was only a failed try."
        return replace(explanation, summary=summary, proven=[], advice=[], weight="well")

    return list(map(excuse, explanations))


def _drop_workloads_told_by_parts(explanations: list[Explanation]) -> list[Explanation]:
    """That a workload lacks pods is no news beside what is wrong with its pod or its ReplicaSet.

    A paste seldom shows owners, so this goes by names: a controller adds one part to its own.
    """
    pod_owners = {_drop_last_part(pod.rpartition("/")[2]) for other in explanations for pod in other.pods}
    replica_sets = {
        ref.name for other in explanations if other.messages for ref in other.other_objects if ref.kind == "ReplicaSet"
    }
    deployments = {ref.name for other in explanations for ref in other.other_objects if ref.kind == "Deployment"}
    told_deployments = set(map(_drop_last_part, pod_owners | replica_sets))

    def is_told(ref: ObjectRef) -> bool:
        if ref.kind == "Deployment":
            return ref.name in told_deployments
        if ref.kind == "ReplicaSet" and ref.name not in replica_sets and _drop_last_part(ref.name) in deployments:
            return True
        return ref.kind in ("ReplicaSet", "StatefulSet", "DaemonSet", "Job") and ref.name in pod_owners

    return [
        explanation
        for explanation in explanations
        if explanation.weight != "symptom"
        or not explanation.other_objects
        or not all(map(is_told, explanation.other_objects))
    ]


def _drop_last_part(name: str) -> str:
    return name.rpartition("-")[0]


def _name_pod_from_table(case: Case, paste: Paste) -> None:
    """People paste the table, and then the events of its failing pod without their heading."""
    pod = case.objects[0]
    if pod.name or pod.kind not in ("", "Pod"):
        return
    messages = [paste.messages[index].message for index in case.message_indexes]
    shows_containers = "containerStatuses" in pod.description.status
    if row := find_only_row_that_fits(paste.pod_rows, messages, shows_containers=shows_containers):
        pod.namespace, pod.name = row.namespace, row.name


def _merge_equal(explanations: Iterable[Explanation]) -> list[Explanation]:
    """Objects whose different messages or statuses come to the same explanation share it."""
    groups: dict[tuple[str, ...], list[Explanation]] = {}
    for explanation in explanations:
        # Replicas differ in their counts of restarts and events, but the nodes' reasons matter in full.
        details = (*explanation.proven, *explanation.likely) if explanation.nodes else ()
        namespace = "".join(explanation.pods[:1]).rpartition("/")[0]
        groups.setdefault((explanation.summary, namespace, *details), []).append(explanation)
    return [
        replace(
            group[0],
            pods=[pod for explanation in group for pod in explanation.pods],
            other_objects=[name for explanation in group for name in explanation.other_objects],
            messages=sorted({index for explanation in group for index in explanation.messages}),
        )
        for group in groups.values()
    ]
