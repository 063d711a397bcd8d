"""Finds the expressions at which a part of a Terraform value could be changed.

A value may reach its argument through variables, locals, `for`, concat() and merge(). The search follows all of these,
and guesses where it cannot tell. So not every location is right, and the caller must try each.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from unpend.sources.pools.hcl.configuration import TerraformConfiguration
from unpend.sources.pools.hcl.evaluation import evaluate_expressions
from unpend.sources.pools.hcl.syntax import HclExpression, HclPath, get_node_text, list_child_nodes
from unpend.sources.pools.hcl.values import list_keys

# The collection that each variable of an enclosing `for` runs through.
_LoopCollections = Mapping[str, HclExpression]
# This ends the search where locals refer to each other in a cycle.
_MAX_DEPTH = 24


class EditLocation(NamedTuple):
    """An expression, and the path from its value to the part that is to change."""

    expression: HclExpression
    path: HclPath


class EditLocationFinder(NamedTuple):
    """The search for one edit's locations."""

    configuration: TerraformConfiguration
    # How many of the path's last steps lie inside one pool. From there on, a variable with other uses is left alone.
    steps_inside_pool: int

    def find_locations(self, start: EditLocation) -> Iterator[EditLocation]:
        """Yields the locations, starting with those nearest to where the value is written, and ending with `start`."""
        return self._search(start, {}, depth=0)

    def _search(self, location: EditLocation, loops: _LoopCollections, depth: int) -> Iterator[EditLocation]:
        if depth > _MAX_DEPTH:
            return
        expression, path = location
        if expression.unwrapped_node.type == "for_tuple_expr" and path:
            loop_head, loop_body = list_child_nodes(expression.unwrapped_node)[1:3]
            *_, variable, collection = list_child_nodes(loop_head)
            inner_loops = {**loops, get_node_text(variable): HclExpression(expression.file, collection)}
            in_body = EditLocation(HclExpression(expression.file, loop_body), path[1:])
            yield from self._search(in_body, inner_loops, depth + 1)
        for next_location in self._follow(location, loops):
            yield from self._search(next_location, loops, depth + 1)
        yield location

    def _follow(self, location: EditLocation, loops: _LoopCollections) -> Iterator[EditLocation]:
        """Yields the locations that are one step nearer to where the value is written."""
        expression, path = location
        if reference := expression.reference:
            yield from self._follow_reference(reference, path, loops)
        elif path and (member := expression.find_member(path[0])):
            yield EditLocation(member, path[1:])
        elif path and isinstance(path[0], int):
            yield from self._follow_concat(expression, path[0], path[1:])
        elif path:
            # The last argument of merge() wins.
            for argument in reversed(expression.arguments_of("merge")):
                yield EditLocation(argument, path)

    def _follow_reference(self, reference: HclPath, path: HclPath, loops: _LoopCollections) -> Iterator[EditLocation]:
        if collection := loops.get(str(reference[0])):
            for key in list_keys(self._evaluate(collection)):
                yield EditLocation(collection, (key, *reference[1:], *path))
        elif definition := self.configuration.find_definition(reference):
            holds_several_pools = len(path) > self.steps_inside_pool
            if holds_several_pools or self.configuration.count_uses(reference) <= 1:
                yield EditLocation(definition, reference[2:] + path)

    def _follow_concat(self, expression: HclExpression, index: int, path_in_item: HclPath) -> Iterator[EditLocation]:
        for argument in expression.arguments_of("concat"):
            items = self._evaluate(argument)
            length = len(items) if isinstance(items, list) else 1
            if 0 <= index < length:
                yield EditLocation(argument, (index, *path_in_item))
            index -= length

    def _evaluate(self, expression: HclExpression) -> object:
        return evaluate_expressions(self.configuration, {"value": expression})["value"]
