"""A scheduler's profiles, from the defaults or from a KubeSchedulerConfiguration."""

from typing import NamedTuple

from unpend.catalog.platforms import MANAGED_PLATFORMS
from unpend.model.meta import ApiStruct
from unpend.model.objects.pods import DEFAULT_SCHEDULER, NodeAffinity, TopologySpreadConstraint
from unpend.model.selectors import NodeSelector

DEFAULT_FILTERS = (
    "NodeUnschedulable",
    "NodeName",
    "TaintToleration",
    "NodeAffinity",
    "NodePorts",
    "NodeResourcesFit",
    "VolumeRestrictions",
    "NodeVolumeLimits",
    "VolumeBinding",
    "VolumeZone",
    "PodTopologySpread",
    "InterPodAffinity",
    "DynamicResources",
    "NodeDeclaredFeatures",
)
_NOT_FILTERS = (
    "SchedulingGates",
    "PrioritySort",
    "DefaultPreemption",
    "NodeResourcesBalancedAllocation",
    "ImageLocality",
    "DefaultBinder",
)


class SchedulerPlugin(ApiStruct, frozen=True):
    name: str


class PluginSet(ApiStruct, frozen=True):
    enabled: tuple[SchedulerPlugin, ...] = ()
    disabled: tuple[SchedulerPlugin, ...] = ()

    def drop_disabled(self, names: tuple[str, ...]) -> list[str]:
        return [name for name in names if not {SchedulerPlugin("*"), SchedulerPlugin(name)} & set(self.disabled)]


class SchedulerPlugins(ApiStruct, frozen=True):
    multi_point: PluginSet = PluginSet()
    pre_filter: PluginSet = PluginSet()
    filter: PluginSet = PluginSet()
    post_filter: PluginSet = PluginSet()


class PluginArgs(ApiStruct, frozen=True):
    added_affinity: NodeAffinity = NodeAffinity()
    ignored_resources: tuple[str, ...] = ()
    ignored_resource_groups: tuple[str, ...] = ()
    default_constraints: tuple[TopologySpreadConstraint, ...] = ()


class PluginConfig(ApiStruct, frozen=True):
    name: str
    args: PluginArgs = PluginArgs()


class KubeSchedulerProfile(ApiStruct, frozen=True):
    scheduler_name: str = DEFAULT_SCHEDULER
    plugins: SchedulerPlugins = SchedulerPlugins()
    plugin_config: tuple[PluginConfig, ...] = ()


class ExtenderManagedResource(ApiStruct, frozen=True):
    name: str
    ignored_by_scheduler: bool = False


class Extender(ApiStruct, frozen=True):
    filter_verb: str = ""
    managed_resources: tuple[ExtenderManagedResource, ...] = ()


class KubeSchedulerConfiguration(ApiStruct, frozen=True):
    profiles: tuple[KubeSchedulerProfile, ...] = ()
    extenders: tuple[Extender, ...] = ()


class SchedulerProfile(NamedTuple):
    pre_filters: tuple[str, ...]
    filters: tuple[str, ...]
    post_filters: tuple[str, ...]
    added_affinity: NodeSelector | None
    ignored_resources: frozenset[str]
    ignored_resource_groups: frozenset[str]
    has_hard_default_spread: bool
    extenders: tuple[Extender, ...]

    @property
    def custom_plugins(self) -> list[str]:
        return sorted({*self.pre_filters, *self.filters} - {*DEFAULT_FILTERS, *_NOT_FILTERS})


def build_scheduler_profiles(configuration: KubeSchedulerConfiguration) -> dict[str, SchedulerProfile]:
    """By scheduler name."""
    usual = (DEFAULT_SCHEDULER, *(one.scheduler_name for one in MANAGED_PLATFORMS if one.uses_default_filters))
    configs = configuration.profiles or tuple(map(KubeSchedulerProfile, usual))
    return {config.scheduler_name: _profile(config, configuration.extenders) for config in configs}


def _profile(config: KubeSchedulerProfile, extenders: tuple[Extender, ...]) -> SchedulerProfile:
    plugins = config.plugins
    kept = plugins.multi_point.drop_disabled(DEFAULT_FILTERS + _NOT_FILTERS)
    everywhere = tuple(dict.fromkeys(kept + [plugin.name for plugin in plugins.multi_point.enabled]))
    arguments = {entry.name: entry.args for entry in config.plugin_config}
    fit = arguments.get("NodeResourcesFit", PluginArgs())
    left_to_extenders = [r.name for extender in extenders for r in extender.managed_resources if r.ignored_by_scheduler]
    defaults = arguments.get("PodTopologySpread", PluginArgs()).default_constraints
    return SchedulerProfile(
        pre_filters=_at_point(plugins.pre_filter, everywhere),
        filters=_at_point(plugins.filter, everywhere),
        post_filters=_at_point(plugins.post_filter, everywhere),
        added_affinity=arguments.get("NodeAffinity", PluginArgs()).added_affinity.required,
        ignored_resources=frozenset(left_to_extenders or fit.ignored_resources),
        ignored_resource_groups=frozenset(fit.ignored_resource_groups),
        has_hard_default_spread=any(constraint.when_unsatisfiable == "DoNotSchedule" for constraint in defaults),
        extenders=tuple(extender for extender in extenders if extender.filter_verb),
    )


def _at_point(point: PluginSet, everywhere: tuple[str, ...]) -> tuple[str, ...]:
    """Naming an inherited plugin again at one extension point moves it to the front there."""
    inherited, named = point.drop_disabled(everywhere), [plugin.name for plugin in point.enabled]
    return tuple(dict.fromkeys([name for name in named if name in inherited] + inherited + named))
