"""Changes values in a user's Terraform files. An edit counts only if the files then evaluate to what was meant."""

import copy
import json
import shlex
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any

from unpend.delivery.pools import hcl_splices as splices
from unpend.delivery.pools.hcl_places import Places
from unpend.delivery.pools.hcl_splices import Splice, rendered
from unpend.errors import InputError
from unpend.fixes.proposals import FileEdit
from unpend.sources.content import printable
from unpend.sources.pools.hcl_configuration import Configuration
from unpend.sources.pools.hcl_syntax import Block, Expression, File, Steps, spelled
from unpend.sources.pools.hcl_values import Unknown, evaluate, part_of

Locate = Callable[[Configuration], Block]
_Candidate = tuple[File, list[Splice]]


class Editor:
    """Its methods raise InputError with the reason why an edit cannot be made."""

    def __init__(self, path: str) -> None:
        if not (Path(path).is_file() or Path(path).is_dir()):
            raise InputError("the definition is not in a file that can be edited")
        self.configuration = Configuration(path)

    def splice(self, file: File, changes: list[Splice]) -> None:
        self.configuration = self.configuration.with_file(splices.spliced(file, changes))

    def edits(self) -> list[FileEdit]:
        found = []
        for path, file in self.configuration.edited.items():
            before = Path(path).read_bytes()
            if before != File.load(path).text:
                raise InputError(f"{file.content.name} is not plain UTF-8 text, which Terraform needs")
            found.append(FileEdit(path, before, file.text))
        return [one for one in found if one.before != one.after]

    def commands(self) -> list[str]:
        folder = self.configuration.folder
        chdir = [] if folder.resolve() == Path.cwd() else [f"-chdir={folder}"]
        return [printable(shlex.join(["terraform", *chdir, verb])) for verb in ("plan", "apply")]


class Attributes:
    """Some attributes of one block, of which an edit may change only the part that it is asked to."""

    def __init__(self, editor: Editor, locate: Locate, names: Collection[str], pool_depth: int) -> None:
        """`pool_depth` steps lead from the block to one pool."""
        self._editor, self._locate, self._names, self._pool_depth = editor, locate, names, pool_depth
        self._values = self._read(editor.configuration)

    def get(self, *steps: str | int) -> Any:  # noqa: ANN401
        return part_of(self._values, steps)

    def collection(self, steps: Steps, empty: list[Any] | dict[str, Any]) -> Any:  # noqa: ANN401
        value = self.get(*steps)
        if isinstance(value, Unknown):
            raise InputError(f"{spelled(steps)} cannot be evaluated ({value.cause})")
        return value or empty

    def set(self, steps: Steps, new: object) -> None:
        if self.get(*steps) != new:
            self._settle(steps, new, self._candidates(steps, new))

    def add_copy(self, original: Steps, key: str | int) -> None:
        """Appends a copy to the list or map that holds the original: its very text, where that is written out."""
        holder = original[:-1]
        old, value = self.get(*holder), self.get(*original)
        new = [*old, value] if isinstance(old, list) else {**old, key: value}

        def candidates() -> Iterator[_Candidate]:
            for place, rest in self._places(holder):
                if not rest and (member := place.member(original[-1])):
                    is_list, text = isinstance(key, int), member.text
                    yield (
                        place.file,
                        splices.appending(place, text) if is_list else splices.setting(place, str(key), text),
                    )
            yield from self._candidates(holder, new)

        self._settle(holder, new, candidates())

    def _settle(self, steps: Steps, new: object, candidates: Iterator[_Candidate]) -> None:
        expected = copy.deepcopy(self._values)
        holder = part_of(expected, steps[:-1])
        if not isinstance(holder, (dict, list)):
            raise InputError(f"{spelled(steps[:-1])} is not written out in these files")
        holder[steps[-1]] = new  # type: ignore[index]
        for file, changes in candidates:
            edited = splices.spliced(file, changes)
            trial = self._editor.configuration.with_file(edited)
            try:
                if edited.path.endswith(".json"):
                    json.loads(edited.text)
                values = self._read(trial)
            except (InputError, ValueError):
                continue
            if _plain(values) == _plain(expected):
                self._editor.configuration, self._values = trial, values
                return
        raise InputError(f"{spelled(steps)} is computed, and no edit was found that changes this pool alone")

    def _read(self, configuration: Configuration) -> dict[str, Any]:
        attributes = self._locate(configuration).attributes
        return evaluate(configuration, {name: attributes[name] for name in self._names if name in attributes})

    def _places(self, steps: Steps) -> Iterator[tuple[Expression, Steps]]:
        configuration = self._editor.configuration
        if root := self._locate(configuration).attributes.get(str(steps[0])):
            yield from Places(configuration, len(steps) - self._pool_depth).of(root, steps[1:], {})

    def _candidates(self, steps: Steps, new: object) -> Iterator[_Candidate]:
        block = self._locate(self._editor.configuration)
        if steps[0] not in block.attributes:
            yield block.file, splices.setting(block, str(steps[0]), rendered(new))
        for place, rest in self._places(steps):
            if not rest:
                yield place.file, _rewriting(place, self.get(*steps), new)
            elif len(rest) == 1 and isinstance(key := rest[0], str) and not place.member(key):
                yield place.file, _adding(place, key, new)


def _rewriting(place: Expression, old: object, new: object) -> list[Splice]:
    """Keeps the text of the members that stay."""
    if isinstance(old, list) and isinstance(new, list) and old != new:
        if new[: len(old)] == old:
            added = ", ".join(map(rendered, new[len(old) :]))
            is_written = place.items is not None
            return (
                splices.appending(place, added)
                if is_written
                else splices.replacing(place, f"concat({place.text}, [{added}])")
            )
        items = place.items or []
        differing = next(at for at, one in enumerate(old) if new[at : at + 1] != [one])
        if len(items) == len(old) and new == old[:differing] + old[differing + 1 :]:
            return splices.removing(place.file, items[differing].node)
        if len(items) == len(old) and new[differing + 1 :] == old[differing + 1 :]:
            return splices.replacing(items[differing], rendered(new[differing]))
    if isinstance(old, dict) and isinstance(new, dict):
        gone = [place.member(key) for key in old if key not in new]
        if len(gone) == 1 and gone[0] and (entry := gone[0].node.parent):
            return splices.removing(place.file, entry)
    return splices.replacing(place, rendered(new))


def _adding(place: Expression, key: str, value: object) -> list[Splice]:
    if place.entries is None:
        return splices.replacing(place, f"merge({place.text}, {rendered({key: value})})")
    return splices.setting(place, key, rendered(value))


def _plain(value: object) -> object:
    """A null entry is the same as none."""
    if isinstance(value, dict):
        return {key: _plain(member) for key, member in value.items() if member is not None}
    return [_plain(member) for member in value] if isinstance(value, list) else value


def set_labels(attributes: Attributes, steps: Steps, labels: Collection[tuple[str, str]]) -> None:
    """In a map, which is made if there is none."""
    for key, value in labels:
        if attributes.collection(steps, {}):
            attributes.set((*steps, key), value)
        else:
            attributes.set(steps, {key: value})


def drop_members(attributes: Attributes, steps: Steps, is_dropped: Callable[[Any], bool]) -> int:
    """From a list or a map. Returns how many there were."""
    old = attributes.collection(steps, [])
    keys = [key for key, member in (old.items() if isinstance(old, dict) else enumerate(old)) if is_dropped(member)]
    for key in reversed(keys):
        new = copy.copy(attributes.get(*steps))
        del new[key]
        attributes.set(steps, new)
    return len(keys)
