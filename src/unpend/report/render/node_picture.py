"""The geometry of the picture of many nodes. It takes one outline for each kind, however many nodes there are."""

from collections import Counter
from collections.abc import Iterable, Mapping
from math import ceil, sqrt
from typing import NamedTuple

from unpend.report.pages.elements import NodeMap, NodeRow

_MIN_COLUMNS = 40
_WIDTH_TO_HEIGHT = 5

# Each kind of node has a shape, in a cell of 10 by 10, so that none is told by its colour alone.
SHAPES = {
    "passing": "M5 1a4 4 0 1 0 .01 0z",
    "clear": "M5 1a4 4 0 1 0 .01 0zM5 2.6a2.4 2.4 0 1 0 .01 0z",
    "unchecked": "M1 1h8v8H1zM2.6 2.6v4.8h4.8V2.6z",
    "room": "M1 1h8v8H1z",
    "other": "M1 1.5h8L5 9z",
    "neighbours": "M3.6 1h2.8v2.6H9v2.8H6.4V9H3.6V6.4H1V3.6h2.6z",
    "health": "M2.6 1 5 3.4 7.4 1 9 2.6 6.6 5 9 7.4 7.4 9 5 6.6 2.6 9 1 7.4 3.4 5 1 2.6z",
    "taint": "M5 1l4.3 7.8H.7z",
    "volume": "M5 .5 9.5 5 5 9.5.5 5z",
    "unselected": "M1.5 3.8h7v2.4h-7z",
}


class NodePicture(NamedTuple):
    """A rectangle of cells, one for each node."""

    columns: int
    lines: int
    # By kind, in cells. A pattern of the kind's shape fills it.
    outlines: dict[str, str]


def count_nodes_by_kind(nodes: NodeMap, rows: Iterable[NodeRow]) -> dict[str, int]:
    """Returns the kinds that occur, in the order in which they are drawn."""
    sizes: Counter[str] = Counter()
    for row in rows:
        sizes[row.kind] += row.node_count
    return {kind: sizes[kind] for kind in nodes.kind_labels if sizes[kind]}


def lay_out_node_picture(sizes: Mapping[str, int]) -> NodePicture:
    """Fills the cells kind after kind, line by line."""
    total = sum(sizes.values())
    columns = max(_MIN_COLUMNS, ceil(sqrt(total * _WIDTH_TO_HEIGHT)))
    outlines = {}
    start = 0
    for kind, size in sizes.items():
        outlines[kind] = _draw_outline(start, start + size, columns)
        start += size
    return NodePicture(columns, ceil(total / columns), outlines)


def _draw_outline(start: int, end: int, columns: int) -> str:
    """Returns an SVG path of at most three rectangles: the end of a line, whole lines, and the start of one."""
    rectangles = []
    while start < end:
        line, column = divmod(start, columns)
        width = min(columns - column, end - start)
        height = (end - start) // columns if width == columns else 1
        rectangles.append(f"M{column} {line}h{width}v{height}h-{width}z")
        start += width * height
    return "".join(rectangles)
