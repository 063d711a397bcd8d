"""A ClusterView for the tests that start below `load`."""

from unpend.catalog.pool_definitions import PoolDefinitions
from unpend.model.connection_flags import ConnectionFlags
from unpend.pools.node_pools import NodePools
from unpend.scheduling.scheduler import Scheduler
from unpend.scheduling.scheduler_configuration import KubeSchedulerConfiguration
from unpend.scheduling.scheduler_profiles import build_scheduler_profiles
from unpend.sources.operator_profiles import parse_config_map_value
from unpend.view import ClusterView, Origin


def view_of(cluster, kind="dump", **connection_flags):
    """With the default scheduler, and no pool definitions."""
    scheduler = Scheduler(cluster, build_scheduler_profiles(KubeSchedulerConfiguration()))
    pools = NodePools(cluster, PoolDefinitions(), (), parse_config_map_value)
    return ClusterView(scheduler, pools, Origin(kind, ConnectionFlags(**connection_flags)))
