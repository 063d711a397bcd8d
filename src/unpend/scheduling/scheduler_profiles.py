"""Works out a scheduler's profiles from the default plugins and a KubeSchedulerConfiguration."""

from unpend.catalog.platforms import MANAGED_PLATFORMS
from unpend.model.objects.pods import DEFAULT_SCHEDULER
from unpend.scheduling.filter_interface import SchedulerProfile
from unpend.scheduling.filter_registry import FILTERS
from unpend.scheduling.scheduler_configuration import (
    Extender,
    KubeSchedulerConfiguration,
    KubeSchedulerProfile,
    PluginArgs,
    PluginSet,
)

_DEFAULT_PLUGINS = (
    *FILTERS,
    "SchedulingGates",
    "PrioritySort",
    "DefaultPreemption",
    "NodeResourcesBalancedAllocation",
    "ImageLocality",
    "DefaultBinder",
)


def build_scheduler_profiles(configuration: KubeSchedulerConfiguration) -> dict[str, SchedulerProfile]:
    """Returns the profile for each scheduler name."""
    configs = configuration.profiles or _list_default_profiles()
    return {config.scheduler_name: _build_profile(config, configuration.extenders) for config in configs}


def _list_default_profiles() -> tuple[KubeSchedulerProfile, ...]:
    """The default scheduler, and those of managed platforms that filter as it does."""
    managed_names = [platform.scheduler_name for platform in MANAGED_PLATFORMS if platform.uses_default_filters]
    return tuple(KubeSchedulerProfile(name) for name in (DEFAULT_SCHEDULER, *managed_names))


def _build_profile(config: KubeSchedulerProfile, extenders: tuple[Extender, ...]) -> SchedulerProfile:
    plugins = config.plugins
    kept = plugins.multi_point.drop_disabled(_DEFAULT_PLUGINS)
    added = [plugin.name for plugin in plugins.multi_point.enabled]
    multi_point = tuple(dict.fromkeys(kept + added))
    pre_filters = _list_enabled_plugins(plugins.pre_filter, multi_point)
    filters = _list_enabled_plugins(plugins.filter, multi_point)

    args_by_plugin = {entry.name: entry.args for entry in config.plugin_config}
    affinity_args = args_by_plugin.get("NodeAffinity", PluginArgs())
    fit_args = args_by_plugin.get("NodeResourcesFit", PluginArgs())
    spread_args = args_by_plugin.get("PodTopologySpread", PluginArgs())
    return SchedulerProfile(
        pre_filters=pre_filters,
        filters=filters,
        post_filters=_list_enabled_plugins(plugins.post_filter, multi_point),
        custom_plugins=tuple(sorted({*pre_filters, *filters}.difference(_DEFAULT_PLUGINS))),
        added_affinity=affinity_args.added_affinity.required,
        ignored_resources=frozenset(_list_resources_left_to(extenders) or fit_args.ignored_resources),
        ignored_resource_groups=frozenset(fit_args.ignored_resource_groups),
        has_hard_default_spread=any(
            constraint.when_unsatisfiable == "DoNotSchedule" for constraint in spread_args.default_constraints
        ),
        extenders=tuple(extender for extender in extenders if extender.filter_verb),
    )


def _list_enabled_plugins(extension_point: PluginSet, multi_point: tuple[str, ...]) -> tuple[str, ...]:
    """The plugins that run at an extension point, in order. Naming an inherited one again moves it to the front."""
    inherited = extension_point.drop_disabled(multi_point)
    named = [plugin.name for plugin in extension_point.enabled]
    moved_to_front = [name for name in named if name in inherited]
    return tuple(dict.fromkeys(moved_to_front + inherited + named))


def _list_resources_left_to(extenders: tuple[Extender, ...]) -> list[str]:
    resources = (resource for extender in extenders for resource in extender.managed_resources)
    return [resource.name for resource in resources if resource.ignored_by_scheduler]
