"""What is known about one pod or workload that is not running."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Literal, NamedTuple

from unpend.catalog.waiting_times import NORMAL_WAIT
from unpend.cluster.cluster import Cluster
from unpend.cluster.node_sets import NodeSet
from unpend.diagnosis.blocked_nodes import NodePartition
from unpend.diagnosis.causes import Cause, DescribedBlocker
from unpend.model.meta import ApiObject, ObjectRef, OwnerReference
from unpend.model.objects.nodes import Node
from unpend.model.objects.pods import Pod
from unpend.model.objects.workloads import ReplicaSet
from unpend.scheduling.schedule_result import ScheduleResult
from unpend.text.english import join_sentences
from unpend.text.notes import Note

Verdict = Literal[
    "unschedulable",
    "preempts",
    "fits",
    "provisioning",
    "gated",
    "other-scheduler",
    "refused",
    "starting",
    "not-created",
    "crashing",
    "unready",
    "terminating",
    "failed",
    "unknown",
]


class PoolVerdict(NamedTuple):
    """Whether a new node of one pool would take the pod. `helps` is None if that cannot be told."""

    pool: str
    helps: bool | None
    blockers: tuple[DescribedBlocker, ...]


class ContainerLog(NamedTuple):
    """What a container wrote last, without what looks like a credential. It is never quoted in a cause or a note."""

    container: str
    lines: tuple[str, ...]


class ChangedField(NamedTuple):
    """A field of the pod template that differs between two revisions. None stands for unset, or for a secret."""

    # Such as spec.template.spec.containers[api].image.
    path: str
    before: object
    after: object


class RevisionChange(NamedTuple):
    """How the revision that is stuck differs from the last one that ran."""

    # "Revision 14 changed the image from 2.7.3 to 2.8.0. Revision 13 still runs well on 1 pod."
    summary: str
    # The one that matters most comes first.
    fields: tuple[ChangedField, ...]
    # The number of the revision that is stuck, and when it began.
    revision: int
    since: datetime | None = None


class RootCause(NamedTuple):
    """Another object that has to be repaired before this one can run."""

    ref: ObjectRef
    # What is wrong with it, as the start of a sentence: "Pod kube-system/calico-node-x crashes on worker-3".
    clause: str
    # What that does to a victim, as a clause with no subject that suits one or many: "cannot get a network".
    effect: str
    # Its own diagnosis, if it is a pod or a workload.
    finding: "Finding | None" = None
    # Whether the link rests on a guess, so that the report says "probably".
    is_guess: bool = False

    def format_sentence(self, victims: str) -> str:
        """Tells the root cause and its effect on `victims`, such as "this pod" or "9 pods"."""
        if self.is_guess:
            return f"{self.clause}, which is probably why {victims} {self.effect}."
        return f"{self.clause}, so {victims} {self.effect}."


@dataclass(frozen=True, eq=False, kw_only=True)
class Finding:
    """The diagnosis of one pod, or of a workload that lacks pods. It holds no fixes, and knows nothing of formats."""

    subject: ApiObject
    # The name and the topmost owner under which the user knows the subject.
    name: str
    owner: OwnerReference | None
    verdict: Verdict
    cause: Cause
    # False for a pod that is merely young, which does not change the exit code.
    is_stuck: bool = True
    # What is in the way whichever node is chosen, and those of them that the cause leaves untold.
    blockers: tuple[DescribedBlocker, ...] = ()
    further_blockers: tuple[DescribedBlocker, ...] = ()
    notes: tuple[Note, ...] = ()
    # The product that made the pod, if an operator profile knows it.
    product: str = ""
    root_cause: RootCause | None = None
    revision_change: RevisionChange | None = None
    # The ends of the logs of crashed containers, and the termination messages that the source holds anyway.
    logs: tuple[ContainerLog, ...] = ()
    termination_messages: tuple[ContainerLog, ...] = ()

    # Every node, by what keeps the pod off it.
    nodes: NodePartition | None = None
    feasible_nodes: NodeSet = 0
    # For a pod that has a node: the same, for that node alone.
    refusing_node: NodePartition | None = None
    # For a pod that fits by preemption: the result that can list the victims on each node.
    preemption: ScheduleResult | None = None
    pool_verdicts: tuple[PoolVerdict, ...] = ()

    # The message that kube-scheduler would write now, and the one that it did write.
    scheduler_message: str | None = None
    recorded_message: str | None = None
    disagrees_with_record: bool = False

    @property
    def namespace(self) -> str:
        return self.subject.namespace

    @property
    def summary(self) -> str:
        """The root cause if there is one, and then the finding's own."""
        if self.root_cause is None:
            return self.cause.summary
        return join_sentences(self.root_cause.format_sentence(self.name_as_victim), self.cause.summary)

    @property
    def name_as_victim(self) -> str:
        """Who suffers a root cause's effect."""
        if isinstance(self.subject, Pod):
            return "this pod"
        kind = self.owner.kind if self.owner and self.owner.name == self.name else self.subject.kind
        if isinstance(self.subject, Node):
            return f"the pods on {self.name}"
        return f"the pods of {kind} {self.name}"

    @property
    def summary_under_name(self) -> str:
        """The finding's own cause, for a place where several objects are told of."""
        return f"{self.subject.kind} {self.subject.full_name}: {self.cause.summary}"

    @property
    def workload_key(self) -> Hashable:
        """Equal for the pods of one workload."""
        if self.owner:
            return self.namespace, self.owner.kind, self.owner.name
        return self.namespace, self.name

    def with_notes(self, notes: Iterable[Note]) -> "Finding":
        return replace(self, notes=(*self.notes, *notes))

    def with_blockers(self, blockers: Iterable[DescribedBlocker]) -> "Finding":
        """The cause tells of the first of them."""
        blockers = tuple(blockers)
        return replace(self, blockers=blockers, further_blockers=blockers[1:])

    def without_output(self, *, keeps_termination_messages: bool) -> "Finding":
        """Without what containers wrote, here and in the root cause's finding."""
        root_cause = self.root_cause
        if root_cause and root_cause.finding:
            root = root_cause.finding.without_output(keeps_termination_messages=keeps_termination_messages)
            root_cause = root_cause._replace(finding=root)
        messages = self.termination_messages if keeps_termination_messages else ()
        return replace(self, logs=(), termination_messages=messages, root_cause=root_cause)

    def with_opening(self, headline: str, detail: str = "") -> "Finding":
        """With other words for the same cause."""
        return replace(self, cause=self.cause._replace(headline=headline, detail=detail))


def make_finding(cluster: Cluster, subject: ApiObject, verdict: Verdict, cause: Cause) -> Finding:
    """A finding for a pod, with nothing but its cause so far."""
    return Finding(
        subject=subject, name=subject.name, owner=cluster.top_owner_of(subject), verdict=verdict, cause=cause
    )


def make_workload_finding(cluster: Cluster, workload: ApiObject, verdict: Verdict, cause: Cause) -> Finding:
    """A finding under the name that the user knows: the Deployment's, and not its ReplicaSet's."""
    name = workload.controller.name if isinstance(workload, ReplicaSet) and workload.controller else workload.name
    owner = cluster.top_owner_of(workload) or workload.as_owner
    return Finding(subject=workload, name=name, owner=owner, verdict=verdict, cause=cause)


def time_since(cluster: Cluster, moment: datetime | None) -> timedelta | None:
    """None if the moment or the cluster's time is not known."""
    return cluster.now - moment if moment and cluster.now else None


def is_recent(cluster: Cluster, moment: datetime | None) -> bool:
    elapsed = time_since(cluster, moment)
    return elapsed is not None and elapsed < NORMAL_WAIT
