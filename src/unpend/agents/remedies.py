"""Changes of an agent's pod with which it gets onto all its nodes together."""

import shlex
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from unpend.admission import daemons, quotas
from unpend.admission.refusals import RefusedError
from unpend.agents import remarks
from unpend.agents.agents import Agent, Daemon
from unpend.agents.coverage import ACCEPTED, Coverage
from unpend.diagnosis.grouping import Group, split
from unpend.diagnosis.words import amount, capital, continued, count, listing, resource_name
from unpend.fixes.moves import placement, requests
from unpend.fixes.moves.move import Move
from unpend.fixes.plans import plan
from unpend.fixes.proposals import Proposal
from unpend.fixes.propose import Outlook
from unpend.fixes.search import risk_of
from unpend.fixes.units import Document
from unpend.model.changes import Change, Fix, Risk, fix_id, reference
from unpend.model.node_sets import NodeSet, members, union
from unpend.model.nodes import OS, Taint
from unpend.model.patches import Operation, PatchError, Path, applied, pointer, setting, value_at
from unpend.model.pods import Pod
from unpend.model.requests import requests as needs_of
from unpend.model.workloads import DaemonSet
from unpend.scheduling import blockers as b

_MOST_ROUNDS = 4


class Remedy(NamedTuple):
    moves: tuple[Move, ...]
    template: Document
    # A sentence on what still stands in the way; empty if nothing does.
    shortfall: str
    # The nodes that it does not get onto.
    missed: NodeSet = 0

    @property
    def title(self) -> str:
        return listing((move.title for move in self.moves), 9)


def search(coverage: Coverage, agent: Agent) -> Remedy:
    """`agent` may be a later release of the one whose coverage this is."""
    moves: dict[object, Move] = {}
    for _ in range(_MOST_ROUNDS):
        template = agent.unit.template
        for move in moves.values():
            template = applied(template, move.edit(template, ("spec",)) if move.edit else ())
        try:
            pod = agent.pod(template)
        except RefusedError as error:
            return Remedy(tuple(moves.values()), template, f"The API server would refuse its pods: {error}.")
        remedy = Remedy(tuple(moves.values()), template, shortfall(coverage, pod))
        remedy = remedy._replace(missed=union(group.nodes for group in _left(coverage, pod)))
        more = {move.slot: move for move in _moves(coverage, agent, pod)} if remedy.shortfall else {}
        if not more:
            break
        moves = dict(sorted((moves | more).items(), key=lambda pair: pair[1].cost))
    return remedy


def shortfall(coverage: Coverage, pod: Pod) -> str:
    """Empty if the pod gets onto every node that can be mended, and every one that is covered now."""
    cluster = coverage.cluster
    if groups := _left(coverage, pod):
        return f"{remarks.obstacle(cluster, groups[0])}."
    if strays := _strays(coverage, pod):
        return f"It would also get a pod on {remarks.names(cluster, strays)}, where it cannot run."
    added = sum(node not in coverage.on or coverage.on[node].finished for node in members(coverage.mendable))
    try:
        if added:
            quotas.check(cluster, pod, [pod] * (added - 1))
    except RefusedError as error:
        return f"The API server would refuse its pods: {error}."
    return ""


def _opened(coverage: Coverage, pod: Pod, *reasons: str) -> NodeSet:
    """The nodes, left out for these reasons, on which the DaemonSet controller would start to put a pod."""
    if not isinstance(coverage.agent, Daemon):
        return 0
    nodes = coverage.cluster.nodes
    before = daemons.daemon_nodes(coverage.pod, nodes) if coverage.pod else 0
    left_out = union(omitted for reason, omitted in coverage.excluded.items() if reason.startswith(reasons))
    return left_out & daemons.daemon_nodes(pod, nodes) & ~before


def _strays(coverage: Coverage, pod: Pod) -> NodeSet:
    return _opened(coverage, pod, "another OS", "a virtual")


def _left(coverage: Coverage, pod: Pod) -> list[Group]:
    needed = coverage.mendable | coverage.covered & ~coverage.ailing
    # With maxSurge, a DaemonSet's new pod has to fit beside its old one.
    subject = coverage.agent.unit.subject
    beside = coverage.cluster if isinstance(subject, DaemonSet) and daemons.surges(subject) else None
    failures = coverage.obstacles(pod, preempting=coverage.covered, cluster=beside)
    failures += [
        one for one in coverage.failures if isinstance(one.blocker, b.Reported) and one.blocker.code != "quota"
    ]
    failing = needed & union(one.nodes for one in failures)
    return split(coverage.cluster, failing, failures, failing)


def _moves(coverage: Coverage, agent: Agent, pod: Pod) -> Iterator[Move]:
    groups = _left(coverage, pod)
    for blocker in {one.key: one for group in groups for one in group.blockers}.values():
        nodes = union(group.nodes for group in groups if blocker.key in (one.key for one in group.blockers))
        if isinstance(blocker, (b.Tainted, b.ToleratedBriefly)):
            risk, effect = warning(blocker.taint, nodes.bit_count())
            title, edit = f"tolerate the taint {blocker.taint}", partial(placement.tolerate, blocker.taint)
            if isinstance(blocker, b.ToleratedBriefly):
                title, edit = f"{title} with no time limit", partial(_tolerate_first, blocker.taint)
            yield Move(("tolerate", blocker.taint), title, risk, 1, (effect,), edit)
        elif isinstance(blocker, b.Insufficient) and (room := blocker.room):
            least = min(room.free(blocker.resource, node) for node in members(nodes))
            yield from requests.lowered(agent.unit, pod, blocker.resource, least)
    linux = coverage.cluster.nodes.by_label(OS).domains.get("linux", 0)
    if _strays(coverage, pod) & ~linux and not coverage.targets & ~linux and OS not in pod.spec.node_selector:
        yield Move(("select", OS), "keep it to Linux nodes", "low", 2, (), _select_linux)


def _tolerate_first(taint: Taint, document: Document, spec: Path) -> list[Operation]:
    """Of the tolerations that match a taint, the first one sets the time."""
    at = (*spec, "tolerations")
    own = placement.tolerate(taint, document, spec)
    return [one | {"path": pointer((*at, 0))} for one in own] if value_at(document, at) else own


def _select_linux(document: Document, spec: Path) -> list[Operation]:
    return [setting(document, (*spec, "nodeSelector", OS), "linux")]


def warning(taint: Taint, nodes: int) -> tuple[Risk, str]:
    if taint.key in placement.FOR_SYSTEM_PODS:
        return "high", f"Warning: the taint {taint} protects {count(nodes, 'control plane or system node')}."
    return (
        "medium",
        f"Warning: the taint {taint} protects {count(nodes, 'node')}. Ask whoever set it whether this may run there.",
    )


def checked(coverage: Coverage, pod: Pod) -> str:
    cluster = coverage.cluster
    left = coverage.targets & union(one.nodes for one in coverage.obstacles(pod, preempting=coverage.covered))
    left &= ~coverage.covered
    total = coverage.targets.bit_count()
    words = f"the pod then fits {'all' if not left else f'{total - left.bit_count()} of'} {total} nodes"
    words = f"the pod then fits {remarks.names(cluster, coverage.targets)}" if total == 1 else words
    room = coverage.vacated.residents.room
    spares = [
        ((room.free(name, node) - needed) / needed, name, node, room.free(name, node) - needed)
        for name, needed in needs_of(pod).items()
        for node in (members(coverage.blocked & ~left) if name != "pods" else ())
    ]
    if spares:
        _, name, node, spare = min(spares)
        words += f"; {amount(name, max(spare, 0))} {resource_name(name)} to spare on {cluster.nodes[node].name}"
    return words + (f"; it still misses {remarks.names(cluster, left)}" if left else "")


def ceilings(coverage: Coverage) -> dict[str, int]:
    """For each resource, the most that the pod may ask for and fit every node that lacks only room."""
    found: dict[str, int] = {}
    for group in coverage.groups:
        for one in group.blockers if all(isinstance(one, b.Insufficient) for one in group.blockers) else ():
            if isinstance(one, b.Insufficient) and one.room:
                for free in (one.room.free(one.resource, node) for node in members(group.nodes)):
                    if requests.is_worth_asking(one.resource, free):
                        found[one.resource] = min(free, found.get(one.resource, free))
    return found


def failure(coverage: Coverage, remedy: Remedy) -> list[str]:
    if not remedy.shortfall:
        return []
    if remedy.moves:
        closest = f"The closest is to {remedy.title}, but then {continued(remedy.shortfall)}"
        advice = [f"No fix works on all its nodes. {closest}"]
        if remedy.missed.bit_count() == 1 and remedy.missed & coverage.mendable and coverage.mendable & ~remedy.missed:
            flag = shlex.quote(f"{coverage.agent.name}@{remarks.names(coverage.cluster, remedy.missed)}")
            advice.append(f"To look for a fix for the other nodes, leave that one out: --ignore {flag}")
        return advice
    # Nobody expects a toleration to mend an image or a refusal.
    if all(isinstance(one, b.Reported) for group in coverage.groups for one in group.blockers):
        return []
    return ["No change of its tolerations or requests gets it onto all its nodes."]


def for_workload(coverage: Coverage) -> Outlook:
    """For a DaemonSet or a pod with nodeName, whose template the user can change."""
    agent, unit = coverage.agent, coverage.agent.unit
    remedy = search(coverage, agent)
    planned = plan(unit, remedy.moves, any_nodes=True) if remedy.moves and not remedy.shortfall else None
    if planned is None:
        return Outlook([], [], failure(coverage, remedy))
    running = coverage.present.bit_count()
    rolls = running and not isinstance(unit.subject, Pod) and unit.subject.spec.update_strategy.type != "OnDelete"
    ignored = _opened(coverage, agent.pod(remedy.template), ACCEPTED)
    fix = Fix(
        id=fix_id(planned.changes),
        title=capital(remedy.title),
        risk=risk_of(remedy.moves),
        checked=checked(coverage, agent.pod(remedy.template)),
        side_effects=[
            *planned.side_effects,
            *([f"It also gets a pod on {remarks.names(agent.cluster, ignored)}, which you ignore."] if ignored else []),
            *([f"The rollout replaces its {count(running, 'running pod')}."] if rolls else []),
        ],
        changes=planned.changes,
    )

    def works(changes: Sequence[Change]) -> bool:
        try:
            patch = [
                one for change in changes if change.object == reference(unit.subject) for one in change.patch or ()
            ]
            return not shortfall(coverage, agent.pod(value_at(applied(unit.document, patch), unit.template_path)))
        except (RefusedError, PatchError):
            return False

    return Outlook([], [Proposal(fix=fix, subject=unit.subject, waiting=unit.waiting, works=works)], [])
