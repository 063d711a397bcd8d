"""What is asked of a loaded cluster, and the views on which the question is answered."""

from typing import NamedTuple

from unpend.diagnosis.targets import QueryTarget
from unpend.sources.config_files import ConfigFiles
from unpend.view import ClusterView


class Query(NamedTuple):
    """The part of a question that every command shares."""

    target: QueryTarget = QueryTarget()
    # The values of --ignore, each AGENT@NODES: nodes that an agent is allowed to miss.
    ignored_gaps: tuple[str, ...] = ()
    # Where the user configures things. A fix is given as a change of these files where it can be.
    config_files: ConfigFiles = ConfigFiles()
    # Whether to search for every fix, or only for the best.
    all_fixes: bool = False

    def with_default_namespace(self, view: ClusterView) -> "Query":
        """A target that names no namespace is looked for wherever workloads were read."""
        return self._replace(target=self.target._replace(namespace=self.target.namespace or view.origin.namespace))


def start_question(view: ClusterView, query: Query) -> ClusterView:
    """Gives the view that one question works on. The view that is passed in stays as it is."""
    ignore_flags = (word for gap in query.ignored_gaps for word in ("--ignore", gap))
    view = view.with_new_cache().with_flags(*ignore_flags)
    return with_pools_as_defined(view) if view.origin.kind == "definitions" else view


def with_pools_as_defined(view: ClusterView) -> ClusterView:
    """The cluster as it will be once its pool definitions are applied, with machines of their advertised size."""
    from unpend.pools import from_definitions

    return view.with_cluster(from_definitions.build_cluster_from_definitions(view.pools, view.scheduler))


def with_conservative_sizes(view: ClusterView) -> ClusterView:
    """The view for fixes and forecasts, which must not count on the advertised size of a machine not yet bought."""
    if view.pools.original_cluster is view.cluster:
        return view
    from unpend.pools import from_definitions

    return view.with_cluster(from_definitions.with_conservative_sizes(view.pools))
