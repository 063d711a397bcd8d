"""Lists the ways to get a workload stuck, and chooses among them."""

from collections.abc import Callable
from typing import NamedTuple

from conformance.builders.dice import Dice
from conformance.builders.workloads import Workload
from conformance.fixes.generator import (
    history_causes,
    neighbour_causes,
    node_causes,
    policy_causes,
    resource_causes,
    storage_causes,
    zone_causes,
)
from conformance.fixes.generator.scenario import Draft

_KINDS = {"Deployment": 9, "StatefulSet": 4, "DaemonSet": 2, "Job": 2, "CronJob": 1.5, "Pod": 1.5}
_ANY = frozenset(_KINDS)
# A DaemonSet makes no pod for a node that it may not use, so nothing would be Pending.
_FREE_TO_MOVE = _ANY - {"DaemonSet"}
# A bare pod that is refused leaves no trace.
_CONTROLLERS = _ANY - {"Pod"}
# Its multiples cover the range from 0 to 1 evenly, however many are taken.
_GOLDEN_RATIO = (5**0.5 - 1) / 2


class Cause(NamedTuple):
    """A way to get a workload stuck, how often it is drawn for a workload of a kind that it works on, and the kinds."""

    apply: Callable[[Draft, Workload], None]
    weight: float
    kinds: frozenset[str]


# In the order in which they are applied: a quota is sized to the finished workload.
CAUSES = {
    "rollout blocks itself": Cause(neighbour_causes.block_own_rollout, 12, frozenset({"Deployment"})),
    "bad revision of a Deployment": Cause(history_causes.ship_bad_revision, 6, frozenset({"Deployment"})),
    "bad revision of a StatefulSet": Cause(history_causes.ship_bad_revision, 14, frozenset({"StatefulSet"})),
    "bad revision of a DaemonSet": Cause(history_causes.ship_bad_revision, 12, frozenset({"DaemonSet"})),
    "quota on ReplicaSets": Cause(policy_causes.exhaust_replica_sets, 7, frozenset({"Deployment"})),
    "untolerated taint": Cause(node_causes.add_untolerated_taint, 12, _FREE_TO_MOVE),
    "misspelt selector": Cause(node_causes.add_misspelt_selector, 8, _FREE_TO_MOVE),
    "unsatisfiable selector": Cause(node_causes.add_unsatisfiable_selector, 6, _FREE_TO_MOVE),
    "cordon": Cause(node_causes.cordon_nodes, 5, _FREE_TO_MOVE),
    "crowded pool": Cause(resource_causes.fill_pool, 6, _ANY),
    "room only on spot or GPU nodes": Cause(resource_causes.leave_room_only_on_reserved_nodes, 6, _FREE_TO_MOVE),
    "LimitRange": Cause(policy_causes.add_tight_limit_range, 4, _CONTROLLERS),
    "requests too large": Cause(resource_causes.request_too_much, 14, _ANY),
    "unit slip": Cause(resource_causes.slip_unit, 3, _ANY),
    "pinned to a full node": Cause(resource_causes.pin_to_full_node, 7, _ANY),
    "pod count": Cause(resource_causes.exhaust_pod_count, 3, _ANY),
    "host port": Cause(neighbour_causes.take_host_port, 4, _ANY),
    "anti-affinity": Cause(neighbour_causes.add_anti_affinity, 7, _FREE_TO_MOVE),
    "pod affinity": Cause(neighbour_causes.add_pod_affinity, 4, _FREE_TO_MOVE),
    "spread": Cause(neighbour_causes.add_spread, 7, _FREE_TO_MOVE),
    "zone is down": Cause(zone_causes.lose_zone, 5, _FREE_TO_MOVE),
    "volume in an empty zone": Cause(zone_causes.leave_volume_in_empty_zone, 3.5, _FREE_TO_MOVE),
    "no default class": Cause(storage_causes.remove_default_class, 3, _FREE_TO_MOVE),
    "storage class": Cause(storage_causes.use_wrong_storage_class, 9, _FREE_TO_MOVE),
    "quota": Cause(resource_causes.exhaust_quota, 6, _CONTROLLERS),
    "quota on claims or storage": Cause(policy_causes.exhaust_storage_quota, 15, frozenset({"StatefulSet"})),
    "quota demands limits": Cause(policy_causes.demand_limits, 3.5, _CONTROLLERS),
    "Pod Security": Cause(policy_causes.enforce_pod_security, 5, _CONTROLLERS),
    "namespace node selector": Cause(policy_causes.add_wrong_namespace_selector, 4, _ANY),
    "no such GPU": Cause(node_causes.request_absent_gpu, 2, _FREE_TO_MOVE),
    "nodes not ready": Cause(node_causes.make_nodes_not_ready, 1.5, _FREE_TO_MOVE),
    "leftover pod": Cause(history_causes.leave_pod_behind, 15, frozenset({"StatefulSet"})),
    "pile of Jobs": Cause(history_causes.pile_up_jobs, 45, frozenset({"CronJob"})),
}


def deal_kind_and_cause(seed: str, number: int) -> tuple[str, str]:
    """Returns those of a cluster's first workload.

    They come as often as in a random draw, but evenly, so that a run does not miss a cause by chance.
    """
    position = (Dice(seed).random() + number * _GOLDEN_RATIO) % 1 * sum(_KINDS.values())
    for name in CAUSES:
        for kind, kind_weight in _KINDS.items():
            weights = _weigh_causes(kind)
            position -= kind_weight * weights.get(name, 0) / sum(weights.values())
            if position < 0:
                return kind, name
    return draw_kind_and_cause(Dice(seed))  # only a rounding error leads here


def draw_kind_and_cause(dice: Dice) -> tuple[str, str]:
    kind = dice.weighted(_KINDS)
    return kind, draw_cause(dice, kind)


def draw_cause(dice: Dice, kind: str) -> str:
    return dice.weighted(_weigh_causes(kind))


def _weigh_causes(kind: str) -> dict[str, float]:
    return {name: cause.weight for name, cause in CAUSES.items() if kind in cause.kinds}
