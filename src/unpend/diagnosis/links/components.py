"""The programs that run in a cluster, each with all its pods, and the ways to recognise one."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import translate
from functools import cache, cached_property

from unpend.cluster.cluster import Cluster
from unpend.cluster.containers import split_image
from unpend.model.meta import ApiObject, ObjectRef
from unpend.model.objects.pods import Pod
from unpend.model.objects.workloads import DaemonSet, Deployment, Job, PodController, StatefulSet
from unpend.model.templates import read_template_pod
from unpend.simulation.pinning import pinned_node_of

# The parts of a driver's or a resource's name that say nothing about whose it is.
_GENERIC_WORDS = frozenset(
    (
        "com",
        "io",
        "org",
        "net",
        "dev",
        "sh",
        "ai",
        "k8s",
        "sigs",
        "cloud",
        "csi",
        "storage",
        "driver",
        "devices",
        "cluster",
    )
)


@dataclass(eq=False)
class Component:
    """A top workload with its unfinished pods, or a pod that stands alone. The workload need not have been read."""

    ref: ObjectRef
    workload: PodController | None = None
    pods: list[Pod] = field(default_factory=list)

    @cached_property
    def example(self) -> Pod:
        """One of its pods, or else the one that its template describes."""
        if self.pods or self.workload is None:
            return self.pods[0]
        return read_template_pod(self.workload)

    @cached_property
    def names(self) -> tuple[str, ...]:
        return self.ref.name, *(split_image(container.image)[0] for container in self.example.spec.containers)

    @cached_property
    def pods_by_node(self) -> Mapping[str, Sequence[Pod]]:
        """By the node that each runs on or waits for."""
        pods = defaultdict(list)
        for pod in self.pods:
            pods[pod.spec.node_name or pinned_node_of(pod) or ""].append(pod)
        return dict(pods)

    @property
    def is_per_node(self) -> bool:
        return self.ref.kind == "DaemonSet"

    def is_named(self, patterns: tuple[str, ...]) -> bool:
        """Whether its own name or that of an image matches one of the shell patterns."""
        return any(map(_compile_patterns(patterns).match, self.names))

    def mounts(self, folders: Iterable[str]) -> bool:
        """Whether it mounts a path of its node that holds one of these."""
        paths = [volume.host_path.path for volume in self.example.spec.volumes if volume.host_path]
        return any(folder in path for folder in folders for path in paths)

    def mentions(self, text: str) -> bool:
        """Whether its template holds the text anywhere, as an argument or a variable would."""
        return self.workload is not None and text.encode() in bytes(self.workload.spec.template)

    def resembles(self, dotted_name: str) -> bool:
        """Whether its namespace, name and images hold every telling word of a name such as `ebs.csi.aws.com`."""
        words = set(re.findall("[a-z0-9]+", dotted_name.lower().removeprefix("cluster.local/"))) - _GENERIC_WORDS
        images = (container.image.partition("/")[2] or container.image for container in self.example.spec.containers)
        text = " ".join((self.ref.namespace, self.ref.name, *images))
        return bool(words) and all(word in text for word in words)


def list_components(cluster: Cluster, namespace: str | None = None) -> Sequence[Component]:
    """Those of one namespace or of all, by name. Jobs are left out: nothing depends on one to keep running."""
    if namespace is None:
        return cluster.cached(_collect_components)
    return cluster.cached(_index_by_namespace).get(namespace, ())


def list_agents(cluster: Cluster) -> Sequence[Component]:
    """Those that have a pod on each node."""
    return cluster.cached(_collect_agents)


def find_components(cluster: Cluster, patterns: tuple[str, ...]) -> Sequence[Component]:
    return cluster.cached(_find_named, patterns)


def _find_named(cluster: Cluster, patterns: tuple[str, ...]) -> list[Component]:
    return [component for component in list_components(cluster) if component.is_named(patterns)]


def _collect_agents(cluster: Cluster) -> list[Component]:
    return [component for component in list_components(cluster) if component.is_per_node]


def _index_by_namespace(cluster: Cluster) -> Mapping[str, Sequence[Component]]:
    components = defaultdict(list)
    for component in list_components(cluster):
        components[component.ref.namespace].append(component)
    return dict(components)


def _collect_components(cluster: Cluster) -> list[Component]:
    components = {
        workload.ref: Component(workload.ref, workload)
        for kind in (Deployment, StatefulSet, DaemonSet)
        for workload in cluster.all(kind)
    }
    # A static pod's owner is its node, which owns the other static pods there too.
    lone_pods = [pod for pod in cluster.pods if not pod.controller or pod.controller.kind == "Node"]
    components |= {pod.ref: Component(pod.ref, pods=[pod]) for pod in lone_pods if not pod.is_finished}
    for (_, kind, _), pods in cluster.pods_by_controller.items():
        unfinished = [pod for pod in pods if not pod.is_finished]
        if unfinished and kind not in ("Node", Job.__name__):
            ref = find_workload_ref(cluster, unfinished[0])
            components.setdefault(ref, Component(ref)).pods.extend(unfinished)
    return [components[ref] for ref in sorted(components)]


def find_workload_ref(cluster: Cluster, subject: ApiObject) -> ObjectRef:
    """The nearest of the object and its owners that is no pod and no Deployment's ReplicaSet.

    An operator's custom resource is passed over, since it may own several programs.
    """
    for owner in (subject.as_owner, *cluster.owner_chain_of(subject)):
        if owner.kind not in ("Pod", "ReplicaSet"):
            return ObjectRef(owner.kind, subject.namespace, owner.name)
    owner = subject.controller or subject.as_owner
    template_hash = subject.metadata.labels.get("pod-template-hash")
    if template_hash and owner.name.endswith(f"-{template_hash}"):
        return ObjectRef("Deployment", subject.namespace, owner.name.removesuffix(f"-{template_hash}"))
    return ObjectRef(owner.kind, subject.namespace, owner.name)


@cache
def _compile_patterns(patterns: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile("|".join(map(translate, patterns)) or "(?!)")
