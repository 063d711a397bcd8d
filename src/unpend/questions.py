"""Puts a question to a source, and returns the report."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING

import msgspec

from unpend.delivery.places import Places
from unpend.diagnosis import caveats, targets
from unpend.diagnosis.findings import Finding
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
    from unpend.fixes.proposals import Proposal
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
    # All fixes, and not just the best.
    thorough: bool = False
    places: Places = Places()

    def source_flags(self) -> list[str]:
        given = [
            *(("--from", path) for path in self.dumps),
            ("--kubeconfig", self.access.kubeconfig),
            ("--as", self.access.impersonate),
            *(("--as-group", group) for group in self.access.impersonate_groups),
            ("--kube-version", self.kube_version),
            ("--scheduler-config", self.scheduler_config),
        ]
        return [word for flag, value in given if value for word in (flag, value)]


def why(question: Question, progress: "Callable[[], AbstractContextManager[Progress | None]]" = nullcontext) -> Report:
    target = targets.parse(question.target, None if question.all_namespaces else question.namespace or None)
    target = target._replace(selector=selectors.parse(question.selector or ""))
    release, configuration = _release(question.kube_version), _configuration(question.scheduler_config)
    context, api = question.access.context, None
    if question.dumps:
        from unpend.sources.dumps import read_dumps

        inventory = read_dumps(question.dumps)
    else:
        from unpend.sources.kubeconfig import connect
        from unpend.sources.live import read_live
        from unpend.sources.live_extras import read_extras

        api = connect(question.access)
        context = api.context
        if not question.all_namespaces:
            target = target._replace(namespace=target.namespace or api.namespace)
        with progress() as on_progress:
            inventory = read_live(api, target.namespace, on_progress)
            read_extras(api, inventory, target.namespace)
    setting = Setting(
        Cluster(inventory, release),
        profiles_of(configuration),
        live=not question.dumps,
        context=context,
        most_nodes=None if question.all_nodes else _MOST_NODES,
        thorough=question.thorough,
    )
    findings, remark = survey(setting, target)
    proposals = dict(_add_fixes(question, setting, findings))
    return Report(
        setting,
        target,
        findings,
        list(caveats.warnings(setting, target, findings)),
        remark,
        proposals,
        api,
        question.source_flags(),
    )


def _add_fixes(
    question: Question, setting: Setting, findings: list[Finding]
) -> "Iterator[tuple[Finding, list[Proposal]]]":
    if not findings:
        return
    from unpend.delivery.routes import deliver
    from unpend.fixes.propose import propose

    for outlook in propose(setting, findings):
        proposals = deliver(outlook.proposals, setting, question.places, question.access) if outlook.proposals else []
        for found in outlook.findings:
            found.entry.fixes = [proposal.fix for proposal in proposals]
            found.entry.advice += outlook.advice
            yield found, proposals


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
