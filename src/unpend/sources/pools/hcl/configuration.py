"""The files of one Terraform configuration, and where its variables and locals are set."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path

from unpend.sources.pools.hcl.syntax import (
    HclBlock,
    HclExpression,
    HclFile,
    HclPath,
    find_free_variables,
    read_reference_path,
)

# Later files win.
_VALUE_FILES = ("terraform.tfvars", "terraform.tfvars.json")
_AUTOMATIC = (".auto.tfvars", ".auto.tfvars.json")


class TerraformConfiguration:
    """A folder, or one file. The files beside that one are opened only when it refers to a variable or local."""

    def __init__(self, path: str, edited: Mapping[str, HclFile] | None = None) -> None:
        self.path = path
        self.edited_files = dict(edited or {})
        self.is_folder = Path(path).is_dir()
        self.folder = Path(path) if self.is_folder else Path(path).parent

    def with_file(self, file: HclFile) -> "TerraformConfiguration":
        return TerraformConfiguration(self.path, {**self.edited_files, file.path: file})

    @cached_property
    def own_files(self) -> list[HclFile]:
        return [self._file(path) for path in (self._beside(".tf") if self.is_folder else [self.path])]

    @cached_property
    def own_roots(self) -> list[HclBlock]:
        return [file.parse() for file in self.own_files]

    @cached_property
    def all_roots(self) -> list[HclBlock]:
        others = [] if self.is_folder else [one for one in self._beside(".tf") if Path(one) != Path(self.path)]
        return [*(self._file(path).parse() for path in others), *self.own_roots]

    def find_blocks(self, *header: str) -> list[HclBlock]:
        return [block for file in self.all_roots for block in file.find_blocks(*header)]

    def find_declaration(self, variable: str) -> dict[str, HclExpression]:
        return {key: value for one in self.find_blocks("variable", variable) for key, value in one.attributes.items()}

    def find_definition(self, reference: HclPath) -> HclExpression | None:
        """What gives `var.NAME` or `local.NAME` its value."""
        match reference:
            case ("local", str(name), *_):
                return self._locals.get(name)
            case ("var", str(name), *_):
                return self._given.get(name) or self.find_declaration(name).get("default")
        return None

    def find_dependencies(self, expression: HclExpression) -> dict[HclPath, HclExpression]:
        """The definitions of all the variables and locals that it depends on."""
        found: dict[HclPath, HclExpression] = {}
        waiting = [expression]
        while waiting:
            for name in find_free_variables(waiting.pop().node):
                reference = read_reference_path(name)[:2]
                if reference not in found and (definition := self.find_definition(reference)):
                    found[reference] = definition
                    waiting.append(definition)
        return found

    def find_uses(self, reference: HclPath) -> list[HclExpression]:
        """Where this value, a part of it or its whole is used, leaving out validations and outputs."""
        return [
            HclExpression(block.file, name)
            for block in self.find_blocks()
            if block.header[0] not in {"variable", "output"}
            for name in find_free_variables(block.node)
            if all(ours == theirs for ours, theirs in zip(reference, read_reference_path(name), strict=False))
        ] + [
            HclExpression(value.file, name)
            for file in self.own_roots
            for value in file.attributes.values()
            for name in find_free_variables(value.node)
            if read_reference_path(name)[:2] == reference[:2]
        ]

    def trace_value(self, expression: HclExpression, steps: HclPath) -> Iterator[HclExpression]:
        """The expressions on the way to where a part of a value is written."""
        seen = set()
        place: HclExpression | None = expression
        while place and (mark := (place.file.path, place.node.id)) not in seen:
            seen.add(mark)
            yield place
            if reference := place.reference:
                place, steps = self.find_definition(reference), reference[2:] + steps
            elif steps:
                place, steps = place.find_member(steps[0]), steps[1:]
            else:
                return

    @cached_property
    def _locals(self) -> dict[str, HclExpression]:
        return {name: value for block in self.find_blocks("locals") for name, value in block.attributes.items()}

    @cached_property
    def _given(self) -> dict[str, HclExpression]:
        paths = [path for name in _VALUE_FILES for path in self._beside(name) if Path(path).name == name]
        files = (self._file(path).parse() for path in (*paths, *self._beside(*_AUTOMATIC)))
        return {name: value for file in files for name, value in file.attributes.items()}

    def _file(self, path: str) -> HclFile:
        return self.edited_files.get(path) or HclFile.load(path)

    def _beside(self, *endings: str) -> list[str]:
        """In Terraform's order: by name, with override files last."""
        if not self.is_folder and not Path(self.path).is_file():
            return []
        found = (one for one in self.folder.glob("[!.]*") if one.name.endswith(endings) and one.is_file())
        return [str(one) for one in sorted(found, key=lambda one: (one.name.endswith("override.tf"), one.name))]
