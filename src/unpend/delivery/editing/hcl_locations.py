"""The places at which a part of a Terraform value could be changed."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from unpend.sources.pools.hcl.configuration import TerraformConfiguration
from unpend.sources.pools.hcl.evaluation import evaluate_expressions
from unpend.sources.pools.hcl.syntax import HclExpression, HclPath, get_node_text, list_child_nodes

_Place = tuple[HclExpression, HclPath]
# What each variable of an enclosing `for` runs through.
_Loops = Mapping[str, HclExpression]
_DEEPEST = 24


class EditLocationFinder(NamedTuple):
    configuration: TerraformConfiguration
    # How many of the last steps lie inside one pool. From there on, a variable with other uses is left alone.
    steps_inside_pool: int

    def find_locations(self, place: HclExpression, steps: HclPath, loops: _Loops, depth: int = 0) -> Iterator[_Place]:
        """Each with the steps that are left, where the value is set first. Not all are right: try them."""
        if depth > _DEEPEST:
            return
        if place.unwrapped_node.type == "for_tuple_expr" and steps:
            intro, body = list_child_nodes(place.unwrapped_node)[1:3]
            *_, name, collection = list_child_nodes(intro)
            inner = {**loops, get_node_text(name): HclExpression(place.file, collection)}
            yield from self.find_locations(HclExpression(place.file, body), steps[1:], inner, depth + 1)
        for inside, rest in self._inside(place, steps, loops):
            yield from self.find_locations(inside, rest, loops, depth + 1)
        yield place, steps

    def _inside(self, place: HclExpression, steps: HclPath, loops: _Loops) -> Iterator[_Place]:
        reference = place.reference
        if reference and (collection := loops.get(str(reference[0]))):
            members = self._value(collection)
            keys = range(len(members)) if isinstance(members, list) else members if isinstance(members, dict) else ()
            yield from ((collection, (key, *reference[1:], *steps)) for key in keys)
        elif reference and (definition := self.configuration.find_definition(reference)):
            if len(steps) > self.steps_inside_pool or len(self.configuration.find_uses(reference)) <= 1:
                yield definition, reference[2:] + steps
        elif steps and (member := place.find_member(steps[0])):
            yield member, steps[1:]
        elif steps and isinstance(index := steps[0], int):
            for argument in place.arguments_of("concat"):
                length = len(items) if isinstance(items := self._value(argument), list) else 1
                if 0 <= index < length:
                    yield argument, (index, *steps[1:])
                index -= length
        elif steps:
            yield from ((argument, steps) for argument in reversed(place.arguments_of("merge")))

    def _value(self, expression: HclExpression) -> object:
        return evaluate_expressions(self.configuration, {"value": expression})["value"]
