"""A scheduler's profiles, from the defaults or from a KubeSchedulerConfiguration."""

from typing import NamedTuple

from unpend.model.meta import Part
from unpend.model.platforms import PLATFORMS
from unpend.model.pods import DEFAULT_SCHEDULER, NodeAffinity, SpreadConstraint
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


class Plugin(Part, frozen=True):
    name: str


class PluginSet(Part, frozen=True):
    enabled: tuple[Plugin, ...] = ()
    disabled: tuple[Plugin, ...] = ()

    def spares(self, names: tuple[str, ...]) -> list[str]:
        return [name for name in names if not {Plugin("*"), Plugin(name)} & set(self.disabled)]


class Plugins(Part, frozen=True):
    multi_point: PluginSet = PluginSet()
    pre_filter: PluginSet = PluginSet()
    filter: PluginSet = PluginSet()
    post_filter: PluginSet = PluginSet()


class Arguments(Part, frozen=True):
    added_affinity: NodeAffinity = NodeAffinity()
    ignored_resources: tuple[str, ...] = ()
    ignored_resource_groups: tuple[str, ...] = ()
    default_constraints: tuple[SpreadConstraint, ...] = ()


class PluginConfig(Part, frozen=True):
    name: str
    args: Arguments = Arguments()


class ProfileConfig(Part, frozen=True):
    scheduler_name: str = DEFAULT_SCHEDULER
    plugins: Plugins = Plugins()
    plugin_config: tuple[PluginConfig, ...] = ()


class ManagedResource(Part, frozen=True):
    name: str
    ignored_by_scheduler: bool = False


class Extender(Part, frozen=True):
    filter_verb: str = ""
    managed_resources: tuple[ManagedResource, ...] = ()


class Configuration(Part, frozen=True):
    profiles: tuple[ProfileConfig, ...] = ()
    extenders: tuple[Extender, ...] = ()


class Profile(NamedTuple):
    pre_filters: tuple[str, ...]
    filters: tuple[str, ...]
    post_filters: tuple[str, ...]
    added_affinity: NodeSelector | None
    ignored_resources: frozenset[str]
    ignored_resource_groups: frozenset[str]
    spreads_by_default: bool
    extenders: tuple[Extender, ...]

    @property
    def custom_plugins(self) -> list[str]:
        return sorted({*self.pre_filters, *self.filters} - {*DEFAULT_FILTERS, *_NOT_FILTERS})


def profiles_of(configuration: Configuration) -> dict[str, Profile]:
    """By scheduler name."""
    usual = (DEFAULT_SCHEDULER, *(one.scheduler for one in PLATFORMS if one.default_filters))
    configs = configuration.profiles or tuple(map(ProfileConfig, usual))
    return {config.scheduler_name: _profile(config, configuration.extenders) for config in configs}


def _profile(config: ProfileConfig, extenders: tuple[Extender, ...]) -> Profile:
    plugins = config.plugins
    kept = plugins.multi_point.spares(DEFAULT_FILTERS + _NOT_FILTERS)
    everywhere = tuple(dict.fromkeys(kept + [plugin.name for plugin in plugins.multi_point.enabled]))
    arguments = {entry.name: entry.args for entry in config.plugin_config}
    fit = arguments.get("NodeResourcesFit", Arguments())
    left_to_extenders = [r.name for extender in extenders for r in extender.managed_resources if r.ignored_by_scheduler]
    defaults = arguments.get("PodTopologySpread", Arguments()).default_constraints
    return Profile(
        pre_filters=_at_point(plugins.pre_filter, everywhere),
        filters=_at_point(plugins.filter, everywhere),
        post_filters=_at_point(plugins.post_filter, everywhere),
        added_affinity=arguments.get("NodeAffinity", Arguments()).added_affinity.required,
        ignored_resources=frozenset(left_to_extenders or fit.ignored_resources),
        ignored_resource_groups=frozenset(fit.ignored_resource_groups),
        spreads_by_default=any(constraint.when_unsatisfiable == "DoNotSchedule" for constraint in defaults),
        extenders=tuple(extender for extender in extenders if extender.filter_verb),
    )


def _at_point(point: PluginSet, everywhere: tuple[str, ...]) -> tuple[str, ...]:
    """Naming an inherited plugin again at one extension point moves it to the front there."""
    inherited, named = point.spares(everywhere), [plugin.name for plugin in point.enabled]
    return tuple(dict.fromkeys([name for name in named if name in inherited] + inherited + named))
