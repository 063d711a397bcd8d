"""Reads a cluster, from the API server or from files, into a ClusterView."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Literal, NamedTuple

from msgspec.structs import replace

from unpend.agents.operators import find_operators, may_come_from_resource
from unpend.catalog.operators.operator_profiles import OperatorProfile
from unpend.catalog.pool_definitions import MachineType, PoolDefinitions
from unpend.cluster.cluster import Cluster
from unpend.cluster.containers import find_pods_by_image
from unpend.cluster.inventory import Inventory
from unpend.diagnosis.targets import QueryTarget
from unpend.errors import InputError
from unpend.model.connection_flags import ConnectionFlags
from unpend.model.kinds import HPA_KIND
from unpend.model.kube_versions import KubeVersion
from unpend.model.meta import ApiObject
from unpend.model.objects.pods import Pod
from unpend.model.objects.workloads import DaemonSet, Job, ReplicaSet, StatefulSet
from unpend.pools.cluster_autoscaler import AUTOSCALER_IMAGE, ClusterAutoscaler
from unpend.pools.node_pools import NodePools
from unpend.pools.node_sizes import reservations_match_live_nodes
from unpend.scheduling.scheduler import Scheduler
from unpend.scheduling.scheduler_configuration import KubeSchedulerConfiguration
from unpend.scheduling.scheduler_profiles import build_scheduler_profiles
from unpend.sources.formats.api_objects import OriginalJson
from unpend.sources.operator_profiles import parse_config_map_value, read_operator_profiles
from unpend.view import ClusterView, Origin

if TYPE_CHECKING:
    from unpend.sources.api.client import ApiClient
    from unpend.sources.api.paged_lists import ProgressCallback

# Called around the reading of a live cluster. What it yields is told how far each list has come.
ProgressFactory = Callable[[], "AbstractContextManager[ProgressCallback | None]"]


class Source(NamedTuple):
    """Where to read a cluster, and how much of it. With no dumps and no pool files, it is the kubeconfig's cluster."""

    dumps: tuple[str, ...] = ()
    connection: ConnectionFlags = ConnectionFlags()
    # Workloads and events are read for this namespace only. A live cluster's default is that of the context.
    namespace: str | None = None
    all_namespaces: bool = False
    kube_version: str | None = None
    scheduler_config: str | None = None
    pool_files: tuple[str, ...] = ()
    module_version: str | None = None
    profile_files: tuple[str, ...] = ()
    # Whether to read HorizontalPodAutoscalers too.
    with_hpas: bool = False
    # Whether the logs of crashed containers may be read.
    with_logs: bool = True
    # What `why` or `fix` will be asked, so that the kinds that only this question needs are read too.
    target: QueryTarget | None = None

    @property
    def kind(self) -> Literal["live", "dump", "definitions"]:
        if self.dumps:
            return "dump"
        if self.pool_files and not (self.connection.context or self.connection.kubeconfig):
            return "definitions"
        return "live"

    def list_flags(self) -> tuple[str, ...]:
        """The flags that name this source on the command line, other than the context and the namespace."""
        flags = [
            *(("--from", path) for path in self.dumps),
            *(("--pools", path) for path in self.pool_files),
            ("--module-version", self.module_version),
            ("--kubeconfig", self.connection.kubeconfig),
            ("--as", self.connection.impersonate),
            *(("--as-group", group) for group in self.connection.impersonate_groups),
            ("--kube-version", self.kube_version),
            ("--scheduler-config", self.scheduler_config),
            *(("--profile", path) for path in self.profile_files),
        ]
        return tuple(word for flag, value in flags if value for word in (flag, value))


def load(source: Source, progress: ProgressFactory = nullcontext) -> ClusterView:
    """Reads the cluster once. Raises InputError for bad input, and ClusterError if the server cannot be read."""
    view, _ = load_with_client(source, progress)
    return view


def load_with_client(
    source: Source, progress: ProgressFactory = nullcontext, originals: OriginalJson | None = None
) -> tuple[ClusterView, "ApiClient | None"]:
    """Like `load`, and also gives the connection to a live cluster. `originals` is filled with each object's JSON."""
    # The user's own files come first, so that a mistake in one is reported before a long wait for the server.
    kube_version = _parse_kube_version(source.kube_version)
    scheduler_profiles = build_scheduler_profiles(_read_scheduler_config(source.scheduler_config))
    operator_profiles = tuple(read_operator_profiles(source.profile_files))
    definitions, machine_types = _read_pool_files(source)

    origin = Origin(
        source.kind,
        source.connection,
        source.namespace,
        has_pool_files=bool(source.pool_files),
        flags=source.list_flags(),
    )
    client = None
    if source.kind == "definitions":
        inventory = Inventory(server_version=definitions[-1].kube_version, listed_kinds={"Node", "Pod"})
        cluster = Cluster(inventory, kube_version)
    elif source.kind == "dump":
        from unpend.sources.dumps.dump_reader import read_dumps

        cluster = Cluster(read_dumps(source.dumps, originals, source.namespace), kube_version)
        origin = origin._replace(namespace=_choose_dump_namespace(cluster, source))
    else:
        client, origin, cluster = _read_live(source, origin, progress, originals, kube_version)
        _read_optional_objects(client, cluster, origin.namespace, operator_profiles, with_hpas=source.with_hpas)
        _read_owners(client, cluster, origin.namespace, operator_profiles)

    if not source.with_logs:
        cluster.inventory.read_log = None
    if source.with_hpas and originals is None and HPA_KIND.name in cluster.inventory.unread_optional_kinds:
        cluster.inventory.warnings.append(
            "The cluster's HorizontalPodAutoscalers were not read, so only the input's count."
        )
    possible_pools = [NodePools(cluster, version, machine_types, parse_config_map_value) for version in definitions]
    if len(possible_pools) > 1:
        possible_pools = list(filter(reservations_match_live_nodes, possible_pools)) or possible_pools
    view = ClusterView(
        Scheduler(cluster, scheduler_profiles),
        possible_pools[-1],
        origin,
        operator_profiles,
        tuple(pools.definitions for pools in possible_pools),
    )
    return view, client


def _choose_dump_namespace(cluster: Cluster, source: Source) -> str | None:
    """`A/B` names a namespace only if it turns out to mean a pod, and a node has pods in every namespace."""
    target = source.target
    if target and target.as_kind:
        from unpend.commands.named_targets import choose_reading

        target = choose_reading(cluster, target, live=False)
    if target is None or target.kind is None:
        return source.namespace
    return None if target.spans_namespaces else target.namespace


def _read_live(
    source: Source,
    origin: Origin,
    progress: ProgressFactory,
    originals: OriginalJson | None,
    kube_version: KubeVersion | None,
) -> tuple["ApiClient", Origin, Cluster]:
    from unpend.commands import target_objects
    from unpend.commands.root_cause_objects import read_root_cause_objects
    from unpend.sources.api.cluster_reader import PodsForbiddenError, read_live_cluster
    from unpend.sources.api.connection import connect_to_cluster
    from unpend.sources.api.controller_revisions import read_controller_revisions
    from unpend.sources.api.logs import make_log_reader

    client = connect_to_cluster(source.connection)
    client.originals = originals
    live_target = target_objects.resolve_live_target(client, source.target) if source.target else None
    asked_namespace = live_target.target.namespace if live_target and live_target.target.name else source.namespace
    own_namespace = asked_namespace or (None if source.all_namespaces else client.namespace)
    namespace = None if live_target and live_target.spans_namespaces else own_namespace
    with progress() as on_progress:
        try:
            inventory = read_live_cluster(client, namespace, on_progress)
        except PodsForbiddenError:
            if namespace == own_namespace:
                raise
            namespace = own_namespace
            inventory = read_live_cluster(client, namespace, on_progress)
    read_root_cause_objects(client, inventory, namespace)
    read_controller_revisions(client, inventory, namespace)
    inventory.read_log = make_log_reader(client)
    cluster = Cluster(inventory, kube_version)
    if live_target:
        target_objects.read_target_objects(client, cluster, live_target, namespace)
    connection = replace(source.connection, context=client.context)
    origin = origin._replace(connection=connection, namespace=namespace, default_namespace=client.namespace)
    return client, origin, cluster


def _parse_kube_version(text: str | None) -> KubeVersion | None:
    if text is None:
        return None
    version = KubeVersion.parse(text)
    if version is None:
        raise InputError(f"{text!r} is not a Kubernetes version such as 1.34.3")
    return version


def _read_scheduler_config(path: str | None) -> KubeSchedulerConfiguration:
    if path is None:
        return KubeSchedulerConfiguration()
    from unpend.sources.scheduler_config import read_scheduler_config

    return read_scheduler_config(path)


def _read_pool_files(source: Source) -> tuple[list[PoolDefinitions], tuple[MachineType, ...]]:
    if not source.pool_files:
        if source.module_version:
            raise InputError("--module-version goes with --pools")
        return [PoolDefinitions()], ()
    from unpend.sources.pools.pool_files import read_pool_files

    return read_pool_files(source.pool_files, source.module_version)


def _read_owners(
    client: "ApiClient", cluster: Cluster, namespace: str | None, operator_profiles: tuple[OperatorProfile, ...]
) -> None:
    """Adds the resources from which operators make the pods that are not well, or the workloads that lack pods."""
    workloads = (workload for kind in (ReplicaSet, StatefulSet, DaemonSet, Job) for workload in cluster.all(kind))
    subjects = [
        subject
        for subject in (*cluster.pods_in_doubt, *workloads)
        if namespace in (None, subject.namespace)
        and may_come_from_resource(cluster, subject, operator_profiles)
        and (isinstance(subject, Pod) or _lacks_pods(cluster, subject))
    ]
    if subjects:
        from unpend.commands.owner_objects import read_owner_objects

        read_owner_objects(client, cluster, subjects, operator_profiles)


def _lacks_pods(cluster: Cluster, workload: ApiObject) -> bool:
    return any(event.reason == "FailedCreate" for event in cluster.events_of(workload))


def _read_optional_objects(
    client: "ApiClient",
    cluster: Cluster,
    namespace: str | None,
    operator_profiles: tuple[OperatorProfile, ...],
    *,
    with_hpas: bool,
) -> None:
    """Adds the objects that are worth reading only once the pods show which operators and autoscalers run."""
    from unpend.sources.api import optional_resources

    inventory = cluster.inventory
    operators = find_operators(cluster, operator_profiles, parse_config_map_value)
    config_maps = [operator.config_maps for operator in operators]
    optional_resources.read_optional_resources(client, inventory, namespace, config_maps)
    if with_hpas:
        optional_resources.read_horizontal_pod_autoscalers(client, inventory)
    autoscaler_pods = find_pods_by_image(cluster, (AUTOSCALER_IMAGE,))
    unread_namespaces = {pod.namespace for pod in autoscaler_pods if namespace not in (None, pod.namespace)}
    optional_resources.read_node_autoscalers(client, inventory, unread_namespaces)
    status_config_map = ClusterAutoscaler(cluster, parse_config_map_value).status_config_map
    optional_resources.read_config_maps(client, inventory, {status_config_map})
