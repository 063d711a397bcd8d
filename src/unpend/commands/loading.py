"""What was asked, and the reading of the cluster that it is about."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, NamedTuple

import msgspec

from unpend.agents import operators
from unpend.agents.operators import Operator
from unpend.catalog.pool_definitions import MachineType, PoolDefinitions
from unpend.cluster.cluster import Cluster
from unpend.cluster.containers import find_pods_by_image
from unpend.cluster.inventory import Inventory
from unpend.delivery.config_files import ConfigFiles
from unpend.diagnosis import targets
from unpend.diagnosis.setting import Setting
from unpend.diagnosis.targets import QueryTarget
from unpend.errors import InputError
from unpend.model import selectors
from unpend.model.connection_flags import ConnectionFlags
from unpend.model.kinds import HPA_KIND
from unpend.model.kube_versions import KubeVersion
from unpend.pools.cluster_autoscaler import AUTOSCALER_IMAGE, ClusterAutoscaler
from unpend.pools.node_pools import NodePools
from unpend.pools.node_sizes import reservations_match_live_nodes
from unpend.scheduling.scheduler_profiles import KubeSchedulerConfiguration, build_scheduler_profiles
from unpend.sources.formats.api_objects import OriginalJson
from unpend.sources.operator_profiles import parse_config_map_value, read_operator_profiles

if TYPE_CHECKING:
    from unpend.sources.api.client import ApiClient
    from unpend.sources.api.paged_lists import ProgressCallback

ProgressFactory = Callable[[], "AbstractContextManager[ProgressCallback | None]"]
_MOST_NODES = 20


class Question(msgspec.Struct, kw_only=True):
    target: tuple[str, ...] = ()
    namespace: str | None = None
    all_namespaces: bool = False
    selector: str | None = None
    # With no dumps, the live cluster is read.
    dumps: tuple[str, ...] = ()
    access: ConnectionFlags = ConnectionFlags()
    kube_version: str | None = None
    scheduler_config: str | None = None
    pools: tuple[str, ...] = ()
    module_version: str | None = None
    profiles: tuple[str, ...] = ()
    ignored: tuple[str, ...] = ()
    all_nodes: bool = False
    # All fixes, and not just the best.
    thorough: bool = False
    places: ConfigFiles = ConfigFiles()
    with_scalers: bool = False
    # If given, it is filled with the whole text of each object.
    originals: OriginalJson | None = None

    def source_flags(self) -> list[str]:
        """What a further command needs in order to read the same cluster in the same way."""
        given = [
            *(("--from", path) for path in self.dumps),
            *(("--pools", path) for path in self.pools),
            ("--module-version", self.module_version),
            ("--kubeconfig", self.access.kubeconfig),
            ("--as", self.access.impersonate),
            *(("--as-group", group) for group in self.access.impersonate_groups),
            ("--kube-version", self.kube_version),
            ("--scheduler-config", self.scheduler_config),
            *(("--profile", path) for path in self.profiles),
            *(("--ignore", gap) for gap in self.ignored),
        ]
        return [word for flag, value in given if value for word in (flag, value)]


class Scene(NamedTuple):
    setting: Setting
    target: QueryTarget
    operators: list[Operator]
    # The connection that the cluster was read through, if any.
    api: "ApiClient | None"
    # For fixes, which must not count on the advertised size of a node that does not exist yet.
    cautious: Setting


def load_scene(question: Question, progress: ProgressFactory = nullcontext) -> Scene:
    """Of several ranges of a module's versions, the newest that the cluster does not contradict."""
    return load_scenes(question, progress, as_defined=False)[-1]


def load_scenes(question: Question, progress: ProgressFactory, *, as_defined: bool) -> list[Scene]:
    """With `as_defined`, the pools' definitions outrank what the nodes are now."""
    target = targets.parse_target(question.target, None if question.all_namespaces else question.namespace or None)
    target = target._replace(selector=selectors.parse_selector(question.selector or ""))
    release, configuration = _release(question.kube_version), _configuration(question.scheduler_config)
    profiles = read_operator_profiles(question.profiles)
    definitions, machines = _definitions(question)
    imagined = bool(question.pools) and not (question.dumps or question.access.context or question.access.kubeconfig)
    context, api = question.access.context, None
    if imagined:
        inventory = Inventory(server_version=definitions[-1].kube_version, listed_kinds={"Node", "Pod"})
    elif question.dumps:
        from unpend.sources.dumps.dump_reader import read_dumps

        inventory = read_dumps(question.dumps, question.originals, target.namespace)
    else:
        from unpend.sources.api.cluster_reader import read_live_cluster
        from unpend.sources.api.connection import connect_to_cluster

        api = connect_to_cluster(question.access)
        context, api.originals = api.context, question.originals
        if not question.all_namespaces:
            target = target._replace(namespace=target.namespace or api.namespace)
        with progress() as on_progress:
            inventory = read_live_cluster(api, target.namespace, on_progress)
    cluster = Cluster(inventory, release)
    found = operators.find_operators(cluster, profiles, parse_config_map_value)
    if api:
        _read_extras(api, cluster, target, found, with_scalers=question.with_scalers)
    if question.with_scalers and question.originals is None and HPA_KIND.name in inventory.unread_optional_kinds:
        inventory.warnings.append("The cluster's HorizontalPodAutoscalers were not read, so only the input's count.")
    setting = Setting(
        cluster,
        build_scheduler_profiles(configuration),
        live=api is not None,
        context=context,
        most_nodes=None if question.all_nodes else _MOST_NODES,
        thorough=question.thorough,
        imagined=imagined,
    )
    fleets = [NodePools(cluster, one, machines, parse_config_map_value) for one in definitions]
    fleets = [one for one in fleets if len(fleets) > 1 and reservations_match_live_nodes(one)] or fleets
    if len(fleets) > 1 and not as_defined:
        taken = fleets[-1].definitions.module_versions
        inventory.warnings.append(
            f"The module's version is not known, so {taken} was taken. Give it with --module-version."
        )
    settings = [setting._replace(fleet=fleet) for fleet in (fleets if as_defined else fleets[-1:])]
    pairs = [_as_defined(one) if question.pools and (as_defined or imagined) else (one, one) for one in settings]
    return [Scene(one, target, found, api, cautious) for one, cautious in pairs]


def _definitions(question: Question) -> tuple[list[PoolDefinitions], tuple[MachineType, ...]]:
    if not question.pools:
        if question.module_version:
            raise InputError("--module-version goes with --pools")
        return [PoolDefinitions()], ()
    from unpend.sources.pools.pool_files import read_pool_files

    return read_pool_files(question.pools, question.module_version)


def _read_extras(
    api: "ApiClient", cluster: Cluster, target: QueryTarget, found: list[Operator], *, with_scalers: bool
) -> None:
    from unpend.sources.api import optional_resources

    inventory = cluster.inventory
    optional_resources.read_optional_resources(api, inventory, target.namespace, [one.config_maps for one in found])
    elsewhere = {
        pod.namespace
        for pod in find_pods_by_image(cluster, (AUTOSCALER_IMAGE,))
        if target.namespace not in (None, pod.namespace)
    }
    if with_scalers:
        optional_resources.read_horizontal_pod_autoscalers(api, inventory)
    optional_resources.read_node_autoscalers(api, inventory, elsewhere)
    optional_resources.read_config_maps(
        api, inventory, {ClusterAutoscaler(cluster, parse_config_map_value).status_config_map}
    )


def _as_defined(setting: Setting) -> tuple[Setting, Setting]:
    from unpend.pools import from_definitions as imagined

    if setting.fleet is None:
        return setting, setting
    advertised = setting.fleet.with_cluster(imagined.build_cluster_from_definitions(setting.fleet, setting.judge))
    cautious = advertised.with_cluster(imagined.with_conservative_sizes(advertised))
    return setting._replace(cluster=advertised.cluster, fleet=advertised), setting._replace(
        cluster=cautious.cluster, fleet=cautious
    )


def _release(written: str | None) -> KubeVersion | None:
    release = None if written is None else KubeVersion.parse(written)
    if written is not None and release is None:
        raise InputError(f"{written!r} is not a Kubernetes version such as 1.34.3")
    return release


def _configuration(path: str | None) -> KubeSchedulerConfiguration:
    if path is None:
        return KubeSchedulerConfiguration()
    from unpend.sources.scheduler_config import read_scheduler_config

    return read_scheduler_config(path)
