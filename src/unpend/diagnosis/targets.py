"""Which pods and workloads a question is about."""

from difflib import get_close_matches
from typing import NamedTuple

from unpend.cluster.cluster import Cluster
from unpend.errors import ClusterError, InputError, UnpendError
from unpend.model.kinds import REQUIRED_KINDS
from unpend.model.meta import ApiObject
from unpend.model.objects.workloads import DaemonSet
from unpend.model.selectors import Requirements, labels_match

_SHORT_NAMES = {
    "Pod": "po",
    "Deployment": "deploy",
    "ReplicaSet": "rs",
    "StatefulSet": "sts",
    "DaemonSet": "ds",
    "ReplicationController": "rc",
    "Job": "job",
    "CronJob": "cj",
}
_CUSTOM_OWNERS = ("rollout", "workflow", "cloneset")
_KIND_NAMES = {
    name: kind for kind, short in _SHORT_NAMES.items() for name in (kind.lower(), REQUIRED_KINDS[kind].resource, short)
}


class QueryTarget(NamedTuple):
    """What was asked about. None stands for any."""

    namespace: str | None = None
    kind: str | None = None
    name: str | None = None
    selector: Requirements = ()

    def includes(self, cluster: Cluster, subject: ApiObject) -> bool:
        """Whether the subject is the target, or something that the target owns."""
        if self.namespace not in (None, subject.namespace):
            return False
        if self.selector and not labels_match(self.selector, subject.pod_labels):
            return False
        if self.kind is None:
            return True
        lineage = [
            (subject.kind, subject.name),
            *((owner.kind, owner.name) for owner in cluster.owner_chain_of(subject)),
        ]
        if lineage[-1][0] == "ReplicaSet" and (revision := subject.metadata.labels.get("pod-template-hash")):
            lineage.append(("Deployment", lineage[-1][1].removesuffix(f"-{revision}")))  # the ReplicaSet was not read
        return any(kind.lower() == self.kind.lower() and name == self.name for kind, name in lineage)

    def __str__(self) -> str:
        return f"{self.kind} {self.name}" if self.kind != "Pod" else f"pod {self.name}"


def parse_target(words: tuple[str, ...], namespace: str | None) -> QueryTarget:
    """`POD`, `KIND/NAME` or `KIND NAME`, or `NAMESPACE/POD` as the report prints it."""
    parts = "/".join(words).split("/") if words else []
    if len(parts) > 2 or "" in parts:
        raise InputError(f"{' '.join(words)!r} is not a POD or a KIND/NAME")
    if len(parts) < 2:
        return QueryTarget(namespace, "Pod", parts[0]) if parts else QueryTarget(namespace)
    prefix, name = parts
    if kind := _KIND_NAMES.get(prefix.partition(".")[0].lower()):
        return QueryTarget(namespace, kind, name)
    if prefix.lower() in ("node", "nodes", "no", "service", "svc", "pvc") or (len(words) > 1 and prefix.islower()):
        raise InputError(
            f"{' '.join(words)!r} is not a POD or a KIND/NAME of something that makes pods; ask about one at a time"
        )
    if prefix.islower() and "." not in prefix and prefix not in _CUSTOM_OWNERS and namespace in (None, prefix):
        return QueryTarget(prefix, "Pod", name)
    return QueryTarget(namespace, prefix.partition(".")[0], name)


def make_not_found_error(cluster: Cluster, target: QueryTarget) -> InputError:
    """Suggests a pod or workload with a similar name, from the same namespace if there is a choice."""
    candidates = [item for kind in _SHORT_NAMES for item in cluster.all(REQUIRED_KINDS[kind].type)]
    candidates.sort(key=lambda item: item.namespace == target.namespace)
    by_name = {item.name: item for item in candidates}
    problem = f"there is no {target} in {_describe_scope(target)}"
    for name in get_close_matches(target.name or "", by_name, 1, 0.8):
        problem += f"; did you mean {by_name[name].kind.lower()}/{name} -n {by_name[name].namespace}?"
    return InputError(problem)


def make_unreadable_error(target: QueryTarget, cause: str, *, live: bool) -> UnpendError:
    error = ClusterError if live else InputError
    return error(f"cannot find {target}, because {cause}")


def make_no_agent_error(cluster: Cluster, target: QueryTarget, *, live: bool) -> UnpendError:
    if cause := cluster.why_unread(DaemonSet, target.namespace):
        return make_unreadable_error(target, cause, live=live)
    return InputError(f"there is no DaemonSet or known agent called {target.name} in {_describe_scope(target)}")


def _describe_scope(target: QueryTarget) -> str:
    return f"namespace {target.namespace}" if target.namespace else "any namespace"
