"""The places at which a part of a Terraform value could be changed."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from unpend.sources.pools.hcl_configuration import Configuration
from unpend.sources.pools.hcl_syntax import Expression, Steps, parts, text_of
from unpend.sources.pools.hcl_values import evaluate

_Place = tuple[Expression, Steps]
# What each variable of an enclosing `for` runs through.
_Loops = Mapping[str, Expression]
_DEEPEST = 24


class Places(NamedTuple):
    configuration: Configuration
    # How many of the last steps lie inside one pool. From there on, a variable with other uses is left alone.
    own_steps: int

    def of(self, place: Expression, steps: Steps, loops: _Loops, depth: int = 0) -> Iterator[_Place]:
        """Each with the steps that are left, where the value is set first. Not all are right: try them."""
        if depth > _DEEPEST:
            return
        if place.core.type == "for_tuple_expr" and steps:
            intro, body = parts(place.core)[1:3]
            *_, name, collection = parts(intro)
            inner = {**loops, text_of(name): Expression(place.file, collection)}
            yield from self.of(Expression(place.file, body), steps[1:], inner, depth + 1)
        for inside, rest in self._inside(place, steps, loops):
            yield from self.of(inside, rest, loops, depth + 1)
        yield place, steps

    def _inside(self, place: Expression, steps: Steps, loops: _Loops) -> Iterator[_Place]:
        reference = place.reference
        if reference and (collection := loops.get(str(reference[0]))):
            members = self._value(collection)
            keys = range(len(members)) if isinstance(members, list) else members if isinstance(members, dict) else ()
            yield from ((collection, (key, *reference[1:], *steps)) for key in keys)
        elif reference and (definition := self.configuration.definition(reference)):
            if len(steps) > self.own_steps or len(self.configuration.uses(reference)) <= 1:
                yield definition, reference[2:] + steps
        elif steps and (member := place.member(steps[0])):
            yield member, steps[1:]
        elif steps and isinstance(index := steps[0], int):
            for argument in place.arguments("concat"):
                length = len(items) if isinstance(items := self._value(argument), list) else 1
                if 0 <= index < length:
                    yield argument, (index, *steps[1:])
                index -= length
        elif steps:
            yield from ((argument, steps) for argument in reversed(place.arguments("merge")))

    def _value(self, expression: Expression) -> object:
        return evaluate(self.configuration, {"value": expression})["value"]
