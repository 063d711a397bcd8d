"""What was asked, and the reading of the cluster that it is about."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, NamedTuple

import msgspec

from unpend.agents import operators
from unpend.agents.operators import Operator
from unpend.delivery.places import Places
from unpend.diagnosis import targets
from unpend.diagnosis.setting import Setting
from unpend.diagnosis.targets import Target
from unpend.errors import InputError
from unpend.model import selectors
from unpend.model.cluster import Cluster
from unpend.model.releases import Release
from unpend.scheduling.profiles import Configuration, profiles_of
from unpend.sources.agent_profiles import parse_setting, read_profiles
from unpend.sources.kubeconfig import Access

if TYPE_CHECKING:
    from unpend.sources.api import Api
    from unpend.sources.live_lists import Progress

Watcher = Callable[[], "AbstractContextManager[Progress | None]"]
_MOST_NODES = 20


class Question(msgspec.Struct, kw_only=True):
    target: tuple[str, ...] = ()
    namespace: str | None = None
    all_namespaces: bool = False
    selector: str | None = None
    # With no dumps, the live cluster is read.
    dumps: tuple[str, ...] = ()
    access: Access = Access()
    kube_version: str | None = None
    scheduler_config: str | None = None
    profiles: tuple[str, ...] = ()
    ignored: tuple[str, ...] = ()
    all_nodes: bool = False
    # All fixes, and not just the best.
    thorough: bool = False
    places: Places = Places()

    def source_flags(self) -> list[str]:
        """What a further command needs in order to read the same cluster in the same way."""
        given = [
            *(("--from", path) for path in self.dumps),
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
    target: Target
    operators: list[Operator]
    # The connection that the cluster was read through, if any.
    api: "Api | None"


def scene_of(question: Question, progress: Watcher = nullcontext) -> Scene:
    target = targets.parse(question.target, None if question.all_namespaces else question.namespace or None)
    target = target._replace(selector=selectors.parse(question.selector or ""))
    release, configuration = _release(question.kube_version), _configuration(question.scheduler_config)
    profiles = read_profiles(question.profiles)
    context, api = question.access.context, None
    if question.dumps:
        from unpend.sources.dumps import read_dumps

        inventory = read_dumps(question.dumps)
    else:
        from unpend.sources.kubeconfig import connect
        from unpend.sources.live import read_live

        api = connect(question.access)
        context = api.context
        if not question.all_namespaces:
            target = target._replace(namespace=target.namespace or api.namespace)
        with progress() as on_progress:
            inventory = read_live(api, target.namespace, on_progress)
    cluster = Cluster(inventory, release)
    found = operators.find(cluster, profiles, parse_setting)
    if api:
        from unpend.sources.live_extras import read_extras

        read_extras(api, inventory, target.namespace, [one.config_maps for one in found])
    setting = Setting(
        cluster,
        profiles_of(configuration),
        live=api is not None,
        context=context,
        most_nodes=None if question.all_nodes else _MOST_NODES,
        thorough=question.thorough,
    )
    return Scene(setting, target, found, api)


def _release(written: str | None) -> Release | None:
    release = None if written is None else Release.parse(written)
    if written is not None and release is None:
        raise InputError(f"{written!r} is not a Kubernetes version such as 1.34.3")
    return release


def _configuration(path: str | None) -> Configuration:
    if path is None:
        return Configuration()
    from unpend.sources.scheduler_config import read_scheduler_config

    return read_scheduler_config(path)
