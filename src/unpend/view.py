"""A loaded cluster, ready to be asked any number of questions.

`commands.loading.load` makes a view, and it never changes afterwards. Each question starts with `with_new_cache`, so
that all it works out ends with it. Only the indexes of the cluster's own objects are shared between questions.
"""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from unpend.catalog.operators.operator_profiles import OperatorProfile
from unpend.catalog.pool_definitions import PoolDefinitions
from unpend.cluster.cluster import Cluster
from unpend.model.connection_flags import ConnectionFlags
from unpend.pools.node_pools import NodePools
from unpend.scheduling.scheduler import Scheduler
from unpend.text.notes import Command


class Origin(NamedTuple):
    """Where a view was read from, and so how a command that we print can reach the same cluster."""

    # With "definitions" there is no cluster yet, only the files that define its node pools.
    kind: Literal["live", "dump", "definitions"] = "dump"
    # For a live cluster, the context is the one that was used, also if no flag named it.
    connection: ConnectionFlags = ConnectionFlags()
    # The namespace whose workloads and events were read. None stands for all.
    namespace: str | None = None
    # Where kubectl would put an object that names no namespace.
    default_namespace: str = "default"
    has_pool_files: bool = False
    # The flags with which unpend reads the same cluster again, other than the context and the namespace.
    flags: tuple[str, ...] = ()

    @property
    def is_live(self) -> bool:
        return self.kind == "live"

    @property
    def live_connection(self) -> ConnectionFlags | None:
        """How to ask the cluster for more. None if there is no server to ask."""
        return self.connection if self.is_live else None

    @property
    def context(self) -> str | None:
        return self.connection.context

    def build_kubectl_command(self, *arguments: str, namespace: str | None = None) -> Command:
        """A kubectl command to suggest in advice."""
        namespace_flag = ("-n", namespace) if namespace else ()
        return Command(("kubectl", *arguments, *self._context_flag, *namespace_flag))

    def build_unpend_command(self, *arguments: str, namespace: str) -> Command:
        """An unpend command that asks another question of the same cluster."""
        namespace_flag = ("-n", namespace) if namespace else ()
        return Command(("unpend", *arguments, *namespace_flag, *self._context_flag, *self.flags))

    @property
    def _context_flag(self) -> tuple[str, ...]:
        return ("--context", self.context) if self.context else ()


@dataclass(frozen=True, eq=False)
class ClusterView:
    """A cluster with its scheduler, its node pools, and what is known about the operators that may run in it."""

    scheduler: Scheduler
    pools: NodePools
    origin: Origin
    operator_profiles: tuple[OperatorProfile, ...] = ()
    # If the version of a Terraform module is not known, its pools as each range of versions would define them, oldest
    # first. `pools` has the last.
    possible_definitions: tuple[PoolDefinitions, ...] = ()

    @property
    def cluster(self) -> Cluster:
        return self.scheduler.cluster

    def with_new_cache(self) -> "ClusterView":
        """A cheap copy for one question to work on."""
        cluster = self.cluster.with_new_cache()
        pools = self.pools.with_definitions(self.pools.definitions, cluster)
        return replace(self, scheduler=self.scheduler.with_cluster(cluster), pools=pools)

    def with_flags(self, *flags: str) -> "ClusterView":
        """With further flags that each suggested unpend command has to repeat."""
        return replace(self, origin=self.origin._replace(flags=(*self.origin.flags, *flags)))

    def with_cluster(self, cluster: Cluster, pools: NodePools | None = None) -> "ClusterView":
        """The view of a simulated cluster. Its pools are worked out anew from its nodes, unless they are given."""
        return replace(
            self, scheduler=self.scheduler.with_cluster(cluster), pools=pools or self.pools.with_cluster(cluster)
        )
