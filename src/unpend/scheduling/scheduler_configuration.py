"""The parts of a KubeSchedulerConfiguration that bear on where a pod can go, as the file has them."""

from unpend.model.meta import ApiStruct
from unpend.model.objects.pods import DEFAULT_SCHEDULER, NodeAffinity, TopologySpreadConstraint


class SchedulerPlugin(ApiStruct, frozen=True):
    """A plugin's name. Among the disabled plugins, `*` stands for all."""

    name: str


class PluginSet(ApiStruct, frozen=True):
    """What a profile adds to the plugins of one extension point, and what it takes away."""

    enabled: tuple[SchedulerPlugin, ...] = ()
    disabled: tuple[SchedulerPlugin, ...] = ()

    def drop_disabled(self, names: tuple[str, ...]) -> list[str]:
        disabled_names = {plugin.name for plugin in self.disabled}
        if "*" in disabled_names:
            return []
        return [name for name in names if name not in disabled_names]


class SchedulerPlugins(ApiStruct, frozen=True):
    """A profile's changes at each extension point. Those of `multi_point` hold at all of them."""

    multi_point: PluginSet = PluginSet()
    pre_filter: PluginSet = PluginSet()
    filter: PluginSet = PluginSet()
    post_filter: PluginSet = PluginSet()


class PluginArgs(ApiStruct, frozen=True):
    """The arguments of NodeAffinity, NodeResourcesFit and PodTopologySpread. Each plugin sets only its own."""

    added_affinity: NodeAffinity = NodeAffinity()
    ignored_resources: tuple[str, ...] = ()
    ignored_resource_groups: tuple[str, ...] = ()
    default_constraints: tuple[TopologySpreadConstraint, ...] = ()


class PluginConfig(ApiStruct, frozen=True):
    """The arguments that a profile gives to one plugin."""

    name: str
    args: PluginArgs = PluginArgs()


class KubeSchedulerProfile(ApiStruct, frozen=True):
    """How the profile of one `schedulerName` differs from the default."""

    scheduler_name: str = DEFAULT_SCHEDULER
    plugins: SchedulerPlugins = SchedulerPlugins()
    plugin_config: tuple[PluginConfig, ...] = ()


class ExtenderManagedResource(ApiStruct, frozen=True):
    """A resource whose request makes the scheduler call an extender."""

    name: str
    ignored_by_scheduler: bool = False


class Extender(ApiStruct, frozen=True):
    """A web service that the scheduler consults. It filters nodes only if it has a `filter_verb`."""

    filter_verb: str = ""
    managed_resources: tuple[ExtenderManagedResource, ...] = ()


class KubeSchedulerConfiguration(ApiStruct, frozen=True):
    """The whole file. An empty one stands for a scheduler with its defaults."""

    profiles: tuple[KubeSchedulerProfile, ...] = ()
    extenders: tuple[Extender, ...] = ()
