"""Changes values in a user's Terraform files. An edit counts only if the files then evaluate to what was meant."""

import copy
import json
import shlex
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any

from unpend.delivery.editing import hcl_splices as splices
from unpend.delivery.editing.hcl_locations import EditLocationFinder
from unpend.delivery.editing.hcl_splices import Splice, to_hcl
from unpend.errors import InputError
from unpend.fixes.proposal import FileEdit
from unpend.sources.formats.content import make_printable
from unpend.sources.pools.hcl.configuration import TerraformConfiguration
from unpend.sources.pools.hcl.evaluation import UnknownValue, evaluate_expressions, get_nested_value
from unpend.sources.pools.hcl.syntax import HclBlock, HclExpression, HclFile, HclPath, format_hcl_path

BlockFinder = Callable[[TerraformConfiguration], HclBlock]
_Candidate = tuple[HclFile, list[Splice]]


class TerraformEditor:
    """Its methods raise InputError with the reason why an edit cannot be made."""

    def __init__(self, path: str) -> None:
        if not (Path(path).is_file() or Path(path).is_dir()):
            raise InputError("the definition is not in a file that can be edited")
        self.configuration = TerraformConfiguration(path)

    def splice_file(self, file: HclFile, changes: list[Splice]) -> None:
        self.configuration = self.configuration.with_file(splices.apply_splices(file, changes))

    def list_edits(self) -> list[FileEdit]:
        found = []
        for path, file in self.configuration.edited_files.items():
            before = Path(path).read_bytes()
            if before != HclFile.load(path).text:
                raise InputError(f"{file.content.name} is not plain UTF-8 text, which Terraform needs")
            found.append(FileEdit(path, before, file.text))
        return [one for one in found if one.before != one.after]

    def build_commands(self) -> list[str]:
        folder = self.configuration.folder
        chdir = [] if folder.resolve() == Path.cwd() else [f"-chdir={folder}"]
        return [make_printable(shlex.join(["terraform", *chdir, verb])) for verb in ("plan", "apply")]


class AttributeEditor:
    """Some attributes of one block, of which an edit may change only the part that it is asked to."""

    def __init__(self, editor: TerraformEditor, locate: BlockFinder, names: Collection[str], pool_depth: int) -> None:
        """`pool_depth` steps lead from the block to one pool."""
        self._editor, self._locate, self._names, self._pool_depth = editor, locate, names, pool_depth
        self._values = self._read(editor.configuration)

    def get(self, *steps: str | int) -> Any:  # noqa: ANN401
        return get_nested_value(self._values, steps)

    def get_collection(self, steps: HclPath, empty: list[Any] | dict[str, Any]) -> Any:  # noqa: ANN401
        value = self.get(*steps)
        if isinstance(value, UnknownValue):
            raise InputError(f"{format_hcl_path(steps)} cannot be evaluated ({value.cause})")
        return value or empty

    def set(self, steps: HclPath, new: object) -> None:
        if self.get(*steps) != new:
            self._settle(steps, new, self._candidates(steps, new))

    def add_copy(self, original: HclPath, key: str | int) -> None:
        """Appends a copy to the list or map that holds the original: its very text, where that is written out."""
        holder = original[:-1]
        old, value = self.get(*holder), self.get(*original)
        new = [*old, value] if isinstance(old, list) else {**old, key: value}

        def candidates() -> Iterator[_Candidate]:
            for place, rest in self._places(holder):
                if not rest and (member := place.find_member(original[-1])):
                    is_list, text = isinstance(key, int), member.text
                    yield (
                        place.file,
                        splices.append_member(place, text) if is_list else splices.add_attribute(place, str(key), text),
                    )
            yield from self._candidates(holder, new)

        self._settle(holder, new, candidates())

    def _settle(self, steps: HclPath, new: object, candidates: Iterator[_Candidate]) -> None:
        expected = copy.deepcopy(self._values)
        holder = get_nested_value(expected, steps[:-1])
        if not isinstance(holder, (dict, list)):
            raise InputError(f"{format_hcl_path(steps[:-1])} is not written out in these files")
        holder[steps[-1]] = new  # type: ignore[index]
        for file, changes in candidates:
            edited = splices.apply_splices(file, changes)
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
        raise InputError(f"{format_hcl_path(steps)} is computed, and no edit was found that changes this pool alone")

    def _read(self, configuration: TerraformConfiguration) -> dict[str, Any]:
        attributes = self._locate(configuration).attributes
        return evaluate_expressions(
            configuration, {name: attributes[name] for name in self._names if name in attributes}
        )

    def _places(self, steps: HclPath) -> Iterator[tuple[HclExpression, HclPath]]:
        configuration = self._editor.configuration
        if root := self._locate(configuration).attributes.get(str(steps[0])):
            yield from EditLocationFinder(configuration, len(steps) - self._pool_depth).find_locations(
                root, steps[1:], {}
            )

    def _candidates(self, steps: HclPath, new: object) -> Iterator[_Candidate]:
        block = self._locate(self._editor.configuration)
        if steps[0] not in block.attributes:
            yield block.file, splices.add_attribute(block, str(steps[0]), to_hcl(new))
        for place, rest in self._places(steps):
            if not rest:
                yield place.file, _rewriting(place, self.get(*steps), new)
            elif len(rest) == 1 and isinstance(key := rest[0], str) and not place.find_member(key):
                yield place.file, _adding(place, key, new)


def _rewriting(place: HclExpression, old: object, new: object) -> list[Splice]:
    """Keeps the text of the members that stay."""
    if isinstance(old, list) and isinstance(new, list) and old != new:
        if new[: len(old)] == old:
            added = ", ".join(map(to_hcl, new[len(old) :]))
            is_written = place.items is not None
            return (
                splices.append_member(place, added)
                if is_written
                else splices.replace_expression(place, f"concat({place.text}, [{added}])")
            )
        items = place.items or []
        differing = next(at for at, one in enumerate(old) if new[at : at + 1] != [one])
        if len(items) == len(old) and new == old[:differing] + old[differing + 1 :]:
            return splices.remove_member(place.file, items[differing].node)
        if len(items) == len(old) and new[differing + 1 :] == old[differing + 1 :]:
            return splices.replace_expression(items[differing], to_hcl(new[differing]))
    if isinstance(old, dict) and isinstance(new, dict):
        gone = [place.find_member(key) for key in old if key not in new]
        if len(gone) == 1 and gone[0] and (entry := gone[0].node.parent):
            return splices.remove_member(place.file, entry)
    return splices.replace_expression(place, to_hcl(new))


def _adding(place: HclExpression, key: str, value: object) -> list[Splice]:
    if place.entries is None:
        return splices.replace_expression(place, f"merge({place.text}, {to_hcl({key: value})})")
    return splices.add_attribute(place, key, to_hcl(value))


def _plain(value: object) -> object:
    """A null entry is the same as none."""
    if isinstance(value, dict):
        return {key: _plain(member) for key, member in value.items() if member is not None}
    return [_plain(member) for member in value] if isinstance(value, list) else value


def set_labels(attributes: AttributeEditor, steps: HclPath, labels: Collection[tuple[str, str]]) -> None:
    """In a map, which is made if there is none."""
    for key, value in labels:
        if attributes.get_collection(steps, {}):
            attributes.set((*steps, key), value)
        else:
            attributes.set(steps, {key: value})


def remove_matching_members(attributes: AttributeEditor, steps: HclPath, is_dropped: Callable[[Any], bool]) -> int:
    """From a list or a map. Returns how many there were."""
    old = attributes.get_collection(steps, [])
    keys = [key for key, member in (old.items() if isinstance(old, dict) else enumerate(old)) if is_dropped(member)]
    for key in reversed(keys):
        new = copy.copy(attributes.get(*steps))
        del new[key]
        attributes.set(steps, new)
    return len(keys)
