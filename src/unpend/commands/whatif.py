"""What would be stranded if nodes were drained, removed or tainted."""

import re
from collections.abc import Iterator
from contextlib import nullcontext
from typing import NamedTuple

from msgspec.structs import replace

from unpend.cluster.node_sets import NodeSet, positions_in, union
from unpend.commands.fixing import Fixing
from unpend.commands.loading import ProgressFactory, Question, Scene, load_scene
from unpend.delivery import unapplied
from unpend.delivery.dispatch import deliver_fixes
from unpend.diagnosis import report_warnings
from unpend.diagnosis.findings import Blocker, make_finding
from unpend.diagnosis.setting import Setting
from unpend.errors import ClusterError, InputError
from unpend.fixes.proposal import Proposal
from unpend.forecasts.cluster_after import ClusterAfter
from unpend.forecasts.forecast import FEW_ORDERS_WARNING, MAX_SAMPLED_PLACEMENTS, Forecast, WorkloadEntry
from unpend.forecasts.node_disruption import NodeChanges, NodeDisruption, build_added_nodes
from unpend.model.meta import ApiObject
from unpend.model.objects.nodes import ZONE_LABEL, Taint
from unpend.model.objects.pods import Pod
from unpend.report.forecast_documents import Loss, Relocation
from unpend.report.results.forecasts import WhatIfResult, WorkloadResult
from unpend.text.english import format_list, lower_first

_TAINT = re.compile(
    r"([A-Za-z0-9][-A-Za-z0-9_./]*)(?:=([-A-Za-z0-9_.]*))?:(NoSchedule|PreferNoSchedule|NoExecute)@(.+)"
)
_MOST_EXPLAINED = 5
_MOST_EXPLAINED_WORKLOADS = 50
_MOST_MENDED = 20


class WhatIfOptions(NamedTuple):
    drain: tuple[str, ...] = ()
    remove: tuple[str, ...] = ()
    taint: tuple[str, ...] = ()
    add: tuple[str, ...] = ()
    each: str | None = None


def whatif(question: Question, changes: WhatIfOptions, progress: ProgressFactory = nullcontext) -> WhatIfResult:
    scene = load_scene(replace(question, all_namespaces=True), progress)
    setting, cluster = scene.cautious, scene.cautious.cluster
    if cause := cluster.why_nodes_unknown or cluster.why_unread(Pod):
        raise (ClusterError if setting.live else InputError)(f"whatif needs every node and pod, but {cause}")
    upheaval = _upheaval(setting, changes)
    namespace = None if question.all_namespaces else question.namespace
    report = WhatIfResult(
        setting, namespace, [], [], [], None, list(report_warnings.list_report_warnings(setting, scene.target, []))
    )
    if changes.each:
        return _each(report, scene, upheaval, changes.each)
    return _Scenario(scene, upheaval, namespace, MAX_SAMPLED_PLACEMENTS).report(report, question)


def _upheaval(setting: Setting, changes: WhatIfOptions) -> NodeChanges:
    def nodes(text: str) -> NodeSet:
        if not text.strip() or not (found := setting.cluster.nodes.select_by_name_or_selector(text)):
            hint = "; for several nodes, repeat the flag" if "," in text and "=" not in text else ""
            raise InputError(f"{text!r} is neither a node's name nor a label selector that matches one{hint}")
        return found

    taints, added = [], []
    for text in changes.taint:
        if not (parts := _TAINT.fullmatch(text)):
            raise InputError(
                f"--taint takes KEY[=VALUE]:EFFECT@NODES, such as gpu=true:NoSchedule@pool=gpu, not {text!r}"
            )
        taints.append((Taint(parts[1], parts[2] or "", parts[3]), nodes(parts[4])))
    numbers: dict[str, int] = {}
    for text in changes.add:
        if not (parts := re.fullmatch(r"(.+)=([0-9]{1,9})", text)):
            raise InputError(f"--add takes POOL=COUNT, such as workers=2, not {text!r}")
        numbers[parts[1]] = numbers.get(parts[1], 0) + int(parts[2])
    added = [node for pool, number in numbers.items() for node in build_added_nodes(setting, pool, number)]
    return NodeChanges(union(map(nodes, changes.drain)), union(map(nodes, changes.remove)), tuple(taints), tuple(added))


class _Scenario:
    def __init__(self, scene: Scene, upheaval: NodeChanges, namespace: str | None, placements: int) -> None:
        self._scene, self._setting, self._namespace = scene, scene.cautious, namespace
        self.departure = NodeDisruption(self._setting, upheaval)
        batches = self.departure.build_replica_groups()
        self.forecast = Forecast(self._setting, self.departure.cluster, batches, placements)
        if self.forecast.likeliest_run.preemption_victims:
            # A pod that is preempted needs a node too, and with its lower priority it is tried later.
            victims = [
                pod
                for pod in self.forecast.likeliest_run.preemption_victims
                if self._setting.cluster.get(Pod, pod.name, pod.namespace) is pod
            ]
            self.departure.evict_pods(victims)
            batches = self.departure.build_replica_groups()
            self.forecast = Forecast(self._setting, self.departure.cluster, batches, placements)
        entries = {
            batch: self.forecast.build_entry(batch)
            for batch in batches
            if batch.wanted and namespace in (None, batch.namespace)
        }
        self.entries = {
            batch: entry for batch, entry in entries.items() if not batch.already_waiting or entry.outcome == "fits"
        }
        self.lost = [pod for pod in self.departure.evicted_bare_pods if namespace in (None, pod.namespace)]

    def failing(self) -> list[WorkloadEntry]:
        return [*(one for one in self.entries.values() if one.outcome != "fits"), *map(_lost_entry, self.lost)]

    def _aftermath(self, forecast: Forecast, also_gone: list[Pod]) -> ClusterAfter:
        removed = [self._setting.cluster.nodes[node] for node in positions_in(self.departure.node_changes.removed)]
        gone: list[ApiObject] = [*removed, *self.departure.removed_pods, *also_gone]
        return ClusterAfter(forecast.likeliest_run, gone)

    def sections(self, question: Question | None) -> Iterator[WorkloadResult]:
        """With no question, no fixes are looked for, and only the first workloads are explained."""
        short = [batch for batch, entry in self.entries.items() if entry.placed < entry.wanted]
        short = short if question else short[:_MOST_EXPLAINED_WORKLOADS]
        after = self._aftermath(self.forecast, []) if short else None
        found = {batch: after.diagnose(batch) for batch in short} if after else {}
        failing = [one for batch in short[:_MOST_MENDED] if self.entries[batch].outcome == "no" for one in found[batch]]
        proposals = self._fixing(question, after).attach(failing) if question and after and failing else {}
        for batch, entry in self.entries.items():
            findings = found.get(batch, [])
            summary = "It waits now, and would be placed." if batch.already_waiting else entry.summary
            yield WorkloadResult.from_findings(
                replace(entry, summary=summary), findings, proposals.get(findings[0], []) if findings else [], []
            )
        for pod in self.lost:
            lost = make_finding(self._setting.cluster, pod, "not-created", _lost_entry(pod).summary)
            lost.entry.blockers = [Blocker("other", "it has no controller")]
            yield WorkloadResult.from_findings(replace(_lost_entry(pod), summary=""), [lost], [], [])

    def _fixing(self, question: Question, after: ClusterAfter) -> Fixing:
        def route(proposal: Proposal) -> list[Proposal]:
            moot = unapplied.changes_simulated_pods(proposal, after)
            return [] if moot else deliver_fixes([proposal], after.setting, question.places, question.access)

        return Fixing(question, self._scene._replace(cautious=after.setting, operators=[]), route)

    def _restarts(self, question: Question) -> Iterator[WorkloadResult]:
        """Each workload alone, and only if it could have come back before."""
        base, explained = self._setting.cluster, 0
        for batch, replacements in self.departure.build_restart_groups():
            old = list(replacements)
            if self._namespace not in (None, batch.namespace):
                continue
            forecast = Forecast(self._setting, self.forecast.likeliest_run.cluster.with_pods(removed=old), [batch], 0)
            entry = forecast.build_entry(batch)
            if (
                entry.outcome == "fits"
                or Forecast(self._setting, base.with_pods(removed=old), [batch], 0).likeliest_run.count_placed(batch)
                <= entry.placed
            ):
                continue
            explained += 1
            after = self._aftermath(forecast, old) if explained <= _MOST_MENDED else None
            findings = after.diagnose(batch) if after else []
            proposals = self._fixing(question, after).attach(findings) if after and entry.outcome == "no" else {}
            for one in findings:
                one.entry.summary = (
                    f"It keeps running, but could not come back at its next restart: {lower_first(one.entry.summary)}"
                )
            summary = entry.summary if findings else "It could not come back at its next restart."
            yield WorkloadResult.from_findings(
                replace(entry, summary=summary), findings, proposals.get(findings[0], []) if findings else [], []
            )

    def report(self, report: WhatIfResult, question: Question) -> WhatIfResult:
        departure, run = self.departure, self.forecast.likeliest_run
        landed = {pod: run.cluster.nodes[node].name for state in run.states.values() for pod, node in state.placements}
        targets = {pod: landed.get(departure.replacements.get(pod) or pod) for pod in departure.evicted_pods}
        shown = sorted(
            (pod for pod in targets if self._namespace in (None, pod.namespace)), key=lambda pod: pod.full_name
        )
        daemons = sorted(
            {
                f"{pod.namespace}/{pod.controller.name}"
                for pod in departure.list_daemons_with_untolerated_taints()
                if pod.controller
            }
        )
        notes = (
            [f"The taint keeps the pods of DaemonSet {format_list(daemons)} off these nodes from their next restart."]
            if daemons
            else []
        )
        notes += [FEW_ORDERS_WARNING] * self.forecast.cut_short
        sections = {(one.entry.kind, one.entry.namespace, one.entry.name): one for one in self.sections(question)}
        for one in self._restarts(question):
            key = one.entry.kind, one.entry.namespace, one.entry.name
            sections[key] = sections[key] if key in sections and sections[key].entry.outcome == "no" else one
        return report._replace(
            workloads=list(sections.values()),
            evicted=[Relocation(pod.namespace, pod.name, pod.spec.node_name, targets[pod]) for pod in shown],
            obstacles=list(departure.find_drain_obstacles([pod for pod, node in targets.items() if node is None])),
            warnings=[*report.warnings, *notes],
        )


def _lost_entry(pod: Pod) -> WorkloadEntry:
    summary = "It has no controller, so nothing would create it again."
    return WorkloadEntry(
        kind="Pod",
        namespace=pod.namespace,
        name=pod.name,
        wanted=1,
        placed=0,
        outcome="no",
        fewest=0,
        most=0,
        summary=summary,
    )


def _each(report: WhatIfResult, scene: Scene, upheaval: NodeChanges, kind: str) -> WhatIfResult:
    nodes = scene.cautious.cluster.nodes
    places = (
        nodes.domain_per_node.domains if kind == "node" else dict(sorted(nodes.by_label(ZONE_LABEL).domains.items()))
    )
    if not places:
        raise InputError(f"no node has the label {ZONE_LABEL}" if nodes else "there are no nodes")
    failures, sections, cut_short = [], dict[tuple[str, str, str], WorkloadResult](), False
    for name, within in places.items():
        scenario = _Scenario(
            scene,
            upheaval._replace(removed=upheaval.removed | within),
            report.namespace,
            4 * MAX_SAMPLED_PLACEMENTS // len(places),
        )
        cut_short |= scenario.forecast.cut_short
        if not (failing := scenario.failing()):
            continue
        failures.append(Loss(kind, name, failing))
        explained = (
            scenario.sections(None)
            if len(failures) <= _MOST_EXPLAINED
            else (WorkloadResult(one, [], []) for one in failing)
        )
        for one in (one for one in explained if one.entry.outcome != "fits"):
            key = one.entry.kind, one.entry.namespace, one.entry.name
            if key not in sections or (one.entry.outcome == "no" != sections[key].entry.outcome):
                sections[key] = one._replace(
                    entry=replace(
                        one.entry, summary=f"Without {kind} {name}: {lower_first(one.entry.summary)}".rstrip(": ")
                    )
                )
    notes = [FEW_ORDERS_WARNING] * cut_short
    if len(failures) > _MOST_EXPLAINED or any(len(one.workloads) > _MOST_EXPLAINED_WORKLOADS for one in failures):
        notes.append(f"Not every stranded pod is explained. For all of one {kind}, ask with --remove.")
    return report._replace(
        workloads=list(sections.values()),
        loss_survey=(kind, len(places), failures),
        warnings=[*report.warnings, *notes],
    )
