"""Changes of an agent's pod with which it gets onto all its nodes together."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from unpend.admission import daemons, quotas
from unpend.admission.refusals import RefusedError
from unpend.agents import remarks
from unpend.agents.agents import Agent, Daemon
from unpend.agents.coverage import Coverage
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
from unpend.model.node_sets import members, union
from unpend.model.nodes import Taint
from unpend.model.patches import PatchError, applied, value_at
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
    opened = daemons.daemon_nodes(pod, cluster.nodes) if isinstance(coverage.agent, Daemon) else 0
    foreign = union(
        nodes for reason, nodes in coverage.excluded.items() if reason.startswith(("another OS", "a virtual"))
    )
    if strays := opened & foreign & ~(daemons.daemon_nodes(coverage.pod, cluster.nodes) if coverage.pod else 0):
        return f"It would also get a pod on {remarks.names(cluster, strays)}, where it cannot run."
    added = sum(node not in coverage.on or coverage.on[node].finished for node in members(coverage.mendable))
    try:
        if added:
            quotas.check(cluster, pod, [pod] * (added - 1))
    except RefusedError as error:
        return f"The API server would refuse its pods: {error}."
    return ""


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
        if isinstance(blocker, b.Tainted):
            risk, effect = warning(blocker.taint, nodes.bit_count())
            title = f"tolerate the taint {blocker.taint}"
            yield Move(
                ("tolerate", blocker.taint), title, risk, 1, (effect,), partial(placement.tolerate, blocker.taint)
            )
        elif isinstance(blocker, b.Insufficient) and (room := blocker.room):
            least = min(room.free(blocker.resource, node) for node in members(nodes))
            yield from requests.lowered(agent.unit, pod, blocker.resource, least)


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


def failure(remedy: Remedy) -> str:
    if remedy.moves:
        return (
            f"No fix works on all its nodes. The closest is to {remedy.title}, but then {continued(remedy.shortfall)}"
        )
    return "No change of its tolerations or requests gets it onto all its nodes."


def for_workload(coverage: Coverage) -> Outlook:
    """For a DaemonSet or a pod with nodeName, whose template the user can change."""
    agent, unit = coverage.agent, coverage.agent.unit
    remedy = search(coverage, agent)
    planned = plan(unit, remedy.moves, any_nodes=True) if remedy.moves and not remedy.shortfall else None
    if planned is None:
        return Outlook([], [], [failure(remedy)] if remedy.shortfall else [])
    running = coverage.present.bit_count()
    rolls = running and not isinstance(unit.subject, Pod) and unit.subject.spec.update_strategy.type != "OnDelete"
    fix = Fix(
        id=fix_id(planned.changes),
        title=capital(remedy.title),
        risk=risk_of(remedy.moves),
        checked=checked(coverage, agent.pod(remedy.template)),
        side_effects=[
            *planned.side_effects,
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
