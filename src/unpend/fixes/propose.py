"""The fixes for each stuck workload, in words, with advice where there are none."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from unpend.admission.plays import Ending
from unpend.diagnosis.causes import cause, noun
from unpend.diagnosis.findings import Finding
from unpend.diagnosis.grouping import groups
from unpend.diagnosis.rejections import sentence
from unpend.diagnosis.setting import Setting
from unpend.diagnosis.words import amount, capital, continued, count, listing, resource_name
from unpend.fixes.competition import competitors
from unpend.fixes.moves import pools
from unpend.fixes.proposals import Proposal
from unpend.fixes.search import Attempt, Budget, Search, risk_of
from unpend.fixes.trials import trial
from unpend.fixes.units import Unit, units
from unpend.model.changes import Change, Fix, fix_id
from unpend.model.meta import Object
from unpend.model.policies import LimitRange, ResourceQuota
from unpend.model.requests import requests
from unpend.model.workloads import DaemonSet, Job
from unpend.scheduling.engine import Outcome

_MOST_FIXES = 6
# Shared among the stuck workloads, within these bounds for each.
_TRIALS, _FEWEST_TRIALS, _MOST_TRIALS = 1500, 8, 120
_STATES, _FEWEST_STATES, _MOST_STATES = 3000, 10, 400


class Outlook(NamedTuple):
    findings: list[Finding]
    proposals: list[Proposal]
    advice: list[str]


def propose(
    setting: Setting, findings: Sequence[Finding], ceilings: Callable[[Object], dict[str, int]]
) -> list[Outlook]:
    stuck = units(setting.cluster, findings)
    for unit in stuck:
        unit.ceilings = ceilings(unit.subject)
    budget = Budget(
        fixes=_MOST_FIXES if setting.thorough else 1,
        trials=min(max(_TRIALS // max(len(stuck), 1), _FEWEST_TRIALS), _MOST_TRIALS),
        states=min(max(_STATES // max(len(stuck), 1), _FEWEST_STATES), _MOST_STATES),
    )
    if len(stuck) > pools.MOST_WORKLOADS:
        setting = setting._replace(thorough=False)
    searches = {unit: Search(setting, unit, budget).run() for unit in stuck if not _unseen(unit)}
    rivals = competitors([(unit, one.found[0].ending.state) for unit, one in searches.items() if one.found])
    outlooks = []
    for unit in stuck:
        search = searches.get(unit)
        listed = [one for one in search.found if not _needs_the_owner(unit, one)] if search else []
        proposals = [_proposal(setting, unit, attempt, budget, rivals.get(unit, ())) for attempt in listed]
        advice = list(_advice(unit, search, listed)) if search else [f"No fix was looked for, because {_unseen(unit)}."]
        advice += _left_untried(setting, unit, search) if search else ()
        outlooks.append(Outlook(unit.findings, proposals, advice))
    return outlooks


def _unseen(unit: Unit) -> str | None:
    """What a trial could not do without. A dump that merely omits limits and quotas is taken to have none."""
    cluster = unit.cluster
    hidden = (cluster.gap(kind, unit.subject.namespace) for kind in (LimitRange, ResourceQuota))
    return cluster.nodes_unseen or (next(filter(None, hidden), None) if cluster.inventory.now else None)


def _needs_the_owner(unit: Unit, attempt: Attempt) -> bool:
    return unit.missing_owner is not None and any(move.edit for move in attempt.moves)


def _title(attempt: Attempt) -> str:
    return listing((move.title for move in attempt.moves if move.title), 9)


def _proposal(setting: Setting, unit: Unit, attempt: Attempt, budget: Budget, rivals: Sequence[Unit]) -> Proposal:
    changes, state = attempt.plan.changes, attempt.ending.state
    effects = [*attempt.plan.side_effects, *(effect for move in attempt.moves for effect in move.side_effects)]
    rolled = isinstance(unit.subject, DaemonSet) and any(move.edit for move in attempt.moves)
    replaced = sum(bool(pod.spec.node_name) for pod in (unit.pods if rolled else state.deleted))
    if replaced and not isinstance(unit.subject, Job):
        effects.append(f"The rollout replaces its {count(replaced, 'running pod')}.")
    if state.preempted:
        effects.append(
            f"It evicts {listing(pod.full_name for pod in state.preempted)}, for which there is room elsewhere."
        )
    if rivals:
        others = listing((one.subject.full_name for one in rivals[:3]), 3, total=len(rivals))
        effects.append(f"It competes for the same room with the fix for {others}: there is not enough for all.")
    fix = Fix(
        id=fix_id(changes),
        title=capital(_title(attempt)),
        risk=risk_of(attempt.moves),
        checked=_checked(attempt.ending),
        side_effects=list(dict.fromkeys(effects)),
        changes=changes,
    )

    def works(others: Sequence[Change]) -> bool:
        return trial(setting, unit, others, budget.states).good

    pool = next((move.pool for move in attempt.moves if move.pool), None)
    return Proposal(fix=fix, subject=unit.subject, waiting=unit.waiting, works=works, pool=pool)


def _checked(ending: Ending) -> str:
    state, nodes = ending.state, ending.state.cluster.nodes
    own = [(pod, node) for pod, node in state.placements if not pod.spec.node_name and state.landing >> node & 1]
    if not own:
        return "the pods that ran before stay, and none waits any more"
    if len(own) == 1:
        placed = f"the pod then fits {listing(nodes.names(state.landing, 2), 2, total=state.landing.bit_count())}"
    else:
        placed = (
            f"{'both' if len(own) == 2 else f'all {len(own)}'} {'new' if state.created else 'waiting'} pods are placed"
        )
    placed += ", and the rollout finishes" if state.pace and any(pod.spec.node_name for pod in state.deleted) else ""
    room = state.cluster.residents.room
    spares = [
        (room.free(name, node) / needed, name, node)
        for pod, node in own
        for name, needed in requests(pod).items()
        if name != "pods"
    ]
    if spares:
        _, name, node = min(spares)
        placed += (
            f"; {amount(name, max(room.free(name, node), 0))} {resource_name(name)} to spare on {nodes[node].name}"
        )
    return placed + ("" if ending.exhaustive else "; a sample of the possible orders was tried")


def _advice(unit: Unit, search: Search, listed: list[Attempt]) -> Iterator[str]:
    if owner := unit.missing_owner:
        would = next((one for one in search.found if one not in listed), None)
        works = f" In simulation it works to {_title(would)}." if would else ""
        missing = f"Its owner, {owner.kind} {owner.name}, is missing from what was read"
        yield f"{missing}, so no change to it can be given.{works}"
    if search.found or search.start.good:
        return
    opening = (
        "The search for a fix was cut short, and found none." if search.cut_short else "No fix works in simulation."
    )
    closest = min(search.failed, key=_distance, default=None)
    if closest:
        yield f"{opening} The closest is to {_title(closest)}, but then {_shortfall(closest.ending)}"
    elif search.start.obstacle:
        yield f"No fix can be tried: {search.start.obstacle}."
    elif (stuck := search.start.stuck) and not stuck.blockers and (nearest := groups(stuck)[:1]):
        name, obstacles = stuck.cluster.nodes[nearest[0].nearest].name, listing(map(noun, nearest[0].blockers))
        yield f"{opening} The closest node is {name}, and no safe change removes what stops it there: {obstacles}."
    else:
        yield opening


def _left_untried(setting: Setting, unit: Unit, search: Search) -> Iterator[str]:
    if any(answer.helps for one in unit.findings for answer in one.entry.autoscaling) and pools.is_crowded(setting):
        yield "So many workloads wait that new nodes were not tried as a fix. unpend fix tries them for one workload."
    elif search.found and search.cut_short:
        yield "The search was cut short, so there may be other fixes."


def _distance(attempt: Attempt) -> tuple[bool, int, int]:
    state = attempt.ending.state
    return (
        not state.placements and not attempt.ending.stuck,
        len(state.pending) + len(state.uncreated),
        len(attempt.moves),
    )


def _shortfall(ending: Ending) -> str:
    state, stuck = ending.state, ending.stuck
    if ending.obstacle or stuck is None:
        return f"{ending.obstacle or state.refusal or 'the rollout does not finish'}."
    if stuck.pod in state.displaced:
        return f"{stuck.pod.full_name} has nowhere else to go."
    waits = f"{count(len(state.pending) + len(state.uncreated), 'pod')} would still wait"
    if stuck.outcome is Outcome.UNKNOWN:
        return f"it depends on {listing(doubt.what for doubt in stuck.doubts)}, which cannot be checked."
    why = (
        sentence(stuck.cluster, stuck.pod, stuck.blockers[0]) if stuck.blockers else cause(stuck, groups(stuck)).summary
    )
    return f"{waits}: {continued(why)}"
