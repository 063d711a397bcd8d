"""Puts a question to a source, and returns the report."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING

import msgspec

from unpend.diagnosis import caveats, targets
from unpend.diagnosis.setting import Setting
from unpend.diagnosis.survey import survey
from unpend.errors import InputError
from unpend.model import selectors
from unpend.model.cluster import Cluster
from unpend.model.releases import Release
from unpend.report.reports import Report
from unpend.scheduling.profiles import Configuration, profiles_of
from unpend.sources.kubeconfig import Access

if TYPE_CHECKING:
    from unpend.sources.live_lists import Progress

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
    all_nodes: bool = False


def why(question: Question, progress: "Callable[[], AbstractContextManager[Progress | None]]" = nullcontext) -> Report:
    target = targets.parse(question.target, None if question.all_namespaces else question.namespace or None)
    target = target._replace(selector=selectors.parse(question.selector or ""))
    release, configuration = _release(question.kube_version), _configuration(question.scheduler_config)
    context = question.access.context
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
    setting = Setting(
        Cluster(inventory, release),
        profiles_of(configuration),
        live=not question.dumps,
        context=context,
        most_nodes=None if question.all_nodes else _MOST_NODES,
    )
    findings, remark = survey(setting, target)
    return Report(setting, target, findings, list(caveats.warnings(setting, target, findings)), remark)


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
