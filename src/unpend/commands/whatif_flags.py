"""Reads the flags of `whatif` into the changes that they make to the nodes."""

import re
from collections import Counter
from typing import NamedTuple

from unpend.cluster.node_sets import NodeIndex, NodeSet, union
from unpend.errors import InputError
from unpend.forecasts.node_disruption import NodeChanges, build_added_nodes
from unpend.model.objects.nodes import Node, Taint
from unpend.view import ClusterView

_TAINT_FLAG = re.compile(
    r"(?P<key>[A-Za-z0-9][-A-Za-z0-9_./]*)(?:=(?P<value>[-A-Za-z0-9_.]*))?"
    r":(?P<effect>NoSchedule|PreferNoSchedule|NoExecute)@(?P<nodes>.+)"
)
_ADD_FLAG = re.compile(r"(?P<pool>.+)=(?P<count>[0-9]{1,9})")


class WhatIfOptions(NamedTuple):
    """The values of the flags of the same names, as they were typed."""

    drain: tuple[str, ...] = ()
    remove: tuple[str, ...] = ()
    taint: tuple[str, ...] = ()
    add: tuple[str, ...] = ()
    each: str | None = None


def parse_node_changes(view: ClusterView, options: WhatIfOptions) -> NodeChanges:
    """Raises InputError for a flag that is malformed, or that matches no node or pool."""
    nodes = view.cluster.nodes
    taints = tuple(_parse_taint(nodes, text) for text in options.taint)
    added = _build_nodes_to_add(view, options.add)
    drained = union(_select_nodes(nodes, text) for text in options.drain)
    removed = union(_select_nodes(nodes, text) for text in options.remove)
    return NodeChanges(drained, removed, taints, added)


def _select_nodes(nodes: NodeIndex, text: str) -> NodeSet:
    if text.strip() and (selected := nodes.select_by_name_or_selector(text)):
        return selected
    hint = "; for several nodes, repeat the flag" if "," in text and "=" not in text else ""
    raise InputError(f"{text!r} is neither a node's name nor a label selector that matches one{hint}")


def _parse_taint(nodes: NodeIndex, text: str) -> tuple[Taint, NodeSet]:
    match = _TAINT_FLAG.fullmatch(text)
    if not match:
        raise InputError(f"--taint takes KEY[=VALUE]:EFFECT@NODES, such as gpu=true:NoSchedule@pool=gpu, not {text!r}")
    return Taint(match["key"], match["value"] or "", match["effect"]), _select_nodes(nodes, match["nodes"])


def _build_nodes_to_add(view: ClusterView, flags: tuple[str, ...]) -> tuple[Node, ...]:
    counts: Counter[str] = Counter()
    for text in flags:
        match = _ADD_FLAG.fullmatch(text)
        if not match:
            raise InputError(f"--add takes POOL=COUNT, such as workers=2, not {text!r}")
        counts[match["pool"]] += int(match["count"])
    return tuple(node for pool, count in counts.items() for node in build_added_nodes(view, pool, count))
