"""Orders the findings of `why` so that each cause is told once, and the worst comes first.

The pods of a workload that have one cause become `Replicas`. Workloads with one cause, or one root cause, become a
`CauseGroup`.
"""

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from unpend.cluster.cluster import Cluster
from unpend.diagnosis.causes import SharedCause
from unpend.diagnosis.findings import Finding, RootCause
from unpend.model.objects.pods import Pod
from unpend.model.objects.workloads import PodController
from unpend.report.results.why import PodResult, WhyResult
from unpend.simulation.controllers.replica_counts import ReadyCount, count_ready
from unpend.text.english import format_count, join_sentences

if TYPE_CHECKING:
    from unpend.fixes.proposal import Proposal

# From this many workloads on, a cause that they share is told once. A root cause always is.
_MIN_GROUP_SIZE = 3


class Replicas(NamedTuple):
    """The pods of one workload that have one cause. The first stands for them all."""

    pods: Sequence[PodResult]
    # Of the whole workload. None if it was not read, or is no controller.
    ready: ReadyCount | None

    @property
    def finding(self) -> Finding:
        return self.pods[0].finding

    @property
    def proposals(self) -> "Sequence[Proposal]":
        return self.pods[0].proposals

    @property
    def severity(self) -> int:
        """0 with nothing ready, 1 with fewer than wanted, 2 for any other that is stuck, and 3 if it is only young."""
        if not self.finding.is_stuck:
            return 3
        if self.ready is None or not self.ready.ready:
            return 0
        return 1 if self.ready.ready < self.ready.wanted else 2


class CauseGroup(NamedTuple):
    """Workloads that have one cause."""

    summary: str
    # Whether the summary says all that each workload's own would.
    is_complete: bool
    workloads: Sequence[Replicas]
    # The broken pod or workload that is the cause.
    root: Replicas | None = None


class Outline(NamedTuple):
    """Every finding is in one group, or in `ungrouped`. Both lists have the worst first."""

    groups: list[CauseGroup]
    ungrouped: list[Replicas]

    def count_stuck_workloads(self) -> int:
        roots = [group.root for group in self.groups if group.root]
        grouped = [replicas for group in self.groups for replicas in group.workloads]
        findings = [replicas.finding for replicas in (*roots, *grouped, *self.ungrouped)]
        return len({finding.workload_key for finding in findings if finding.is_stuck})

    def count_causes(self) -> int:
        stuck = [replicas.finding for replicas in self.ungrouped if replicas.finding.is_stuck]
        return len(self.groups) + len({finding.cause.shared or finding for finding in stuck})


def build_outline(result: WhyResult) -> Outline:
    workloads = _merge_replicas(result)
    # Each workload has fixes of its own, so there is nothing to tell once.
    if result.lists_all_fixes:
        return Outline([], workloads)
    root_groups, workloads = _group_by_root_cause(result.view.cluster, workloads)
    shared_groups, workloads = _group_by_shared_cause(workloads)
    groups = [*root_groups, *shared_groups]
    groups.sort(key=lambda group: (group.workloads[0].severity, not group.is_complete, -len(group.workloads)))
    return Outline(groups, workloads)


def summarize_root_causes(victims: Sequence[Replicas]) -> str:
    """Tells the first root cause with its victims, and counts the others, which read the same."""
    findings = [pod.finding for replicas in victims for pod in replicas.pods]
    root_causes = [finding.root_cause for finding in findings if finding.root_cause]
    # The sentence is about all the victims, so it is no surer than the weakest link.
    first = root_causes[0]._replace(is_guess=any(root_cause.is_guess for root_cause in root_causes))
    if any(root_cause.effect != first.effect for root_cause in root_causes):
        first = first._replace(effect="cannot run")
    other_roots = {root_cause.ref for root_cause in root_causes} - {first.ref}
    if not other_roots:
        return first.format_sentence(_count_victims(findings))
    first_victims = [finding for finding in findings if finding.root_cause and finding.root_cause.ref == first.ref]
    others = format_count(len(other_roots), f"more {first.ref.kind.lower()}")
    return join_sentences(
        first.format_sentence(_count_victims(first_victims)),
        f"The same holds for {others}, which makes {_count_victims(findings)} in all.",
    )


def _count_victims(findings: Sequence[Finding]) -> str:
    if all(isinstance(finding.subject, Pod) for finding in findings):
        return format_count(len(findings), "pod")
    workload_count = len({finding.workload_key for finding in findings})
    if workload_count == 1:
        return findings[0].name_as_victim
    return f"the pods of {workload_count} workloads"


def _count_ready_pods(cluster: Cluster, finding: Finding) -> ReadyCount | None:
    workload = cluster.find_owner(finding.owner, finding.namespace) if finding.owner else None
    if isinstance(workload, PodController):
        return cluster.cached(count_ready, workload)
    return None


def _merge_replicas(result: WhyResult) -> list[Replicas]:
    alike: dict[Hashable, list[PodResult]] = {}
    for pod in result.pods:
        finding = pod.finding
        key = [_identify_story(finding), _identify_root(finding.root_cause), finding.is_stuck]
        if result.lists_all_fixes:
            # Jobs of one CronJob that do different work have fixes of their own.
            key += [proposal.fix.id for proposal in pod.proposals]
        alike.setdefault(tuple(key), []).append(pod)
    for pods in alike.values():
        # The log of only one replica is read.
        pods.sort(key=lambda pod: not pod.finding.logs)
    workloads = [Replicas(pods, _count_ready_pods(result.view.cluster, pods[0].finding)) for pods in alike.values()]
    return sorted(workloads, key=lambda replicas: replicas.severity)


def _identify_story(finding: Finding) -> Hashable:
    """Equal for the findings that would read the same."""
    workload = finding.workload_key if finding.owner else (finding.namespace, finding.product or finding.name)
    return workload, finding.verdict, finding.cause.key


def _identify_root(root_cause: RootCause | None) -> Hashable:
    """Equal for one object, for an agent that fails alike on many nodes, and for nodes that fail alike."""
    if root_cause is None:
        return None
    if root_cause.finding and root_cause.ref.kind != "Node":
        return _identify_story(root_cause.finding)
    return ("Node", root_cause.effect) if root_cause.ref.kind == "Node" else root_cause.ref


def _group_by_root_cause(cluster: Cluster, workloads: Sequence[Replicas]) -> tuple[list[CauseGroup], list[Replicas]]:
    """Also gives the workloads that are left. The only victim of a root that was not asked about is among them."""
    victims_by_root: dict[Hashable, list[Replicas]] = {}
    possible_roots: dict[Hashable, Replicas] = {}
    for replicas in workloads:
        if root_key := _identify_root(replicas.finding.root_cause):
            victims_by_root.setdefault(root_key, []).append(replicas)
        else:
            possible_roots.setdefault(_identify_story(replicas.finding), replicas)

    groups = []
    told: set[Finding] = set()
    for victims in victims_by_root.values():
        root_cause = victims[0].finding.root_cause
        root_finding = root_cause.finding if root_cause else None
        root = possible_roots.pop(_identify_story(root_finding), None) if root_finding else None
        if root is None and len(victims) == 1:
            continue
        if root is None and root_finding:
            root = Replicas([PodResult(root_finding)], _count_ready_pods(cluster, root_finding))
        groups.append(CauseGroup(summarize_root_causes(victims), is_complete=True, workloads=victims, root=root))
        told.update(replicas.finding for replicas in (*victims, root) if replicas)
    return groups, [replicas for replicas in workloads if replicas.finding not in told]


def _group_by_shared_cause(workloads: Sequence[Replicas]) -> tuple[list[CauseGroup], list[Replicas]]:
    by_cause: dict[SharedCause, list[Replicas]] = {}
    for replicas in workloads:
        finding = replicas.finding
        if finding.cause.shared and finding.is_stuck and not finding.root_cause:
            by_cause.setdefault(finding.cause.shared, []).append(replicas)
    groups = [
        CauseGroup(f"{len(alike)} workloads are held up by one cause. {cause.sentence}", cause.is_complete, alike)
        for cause, alike in by_cause.items()
        if len(alike) >= _MIN_GROUP_SIZE
    ]
    told = {replicas.finding for group in groups for replicas in group.workloads}
    return groups, [replicas for replicas in workloads if replicas.finding not in told]
