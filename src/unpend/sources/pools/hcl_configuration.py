"""The files of one Terraform configuration, and where its variables and locals are set."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path

from unpend.sources.pools.hcl_syntax import Block, Expression, File, Steps, free_names, steps_from

# Later files win.
_VALUE_FILES = ("terraform.tfvars", "terraform.tfvars.json")
_AUTOMATIC = (".auto.tfvars", ".auto.tfvars.json")


class Configuration:
    """A folder, or one file. The files beside that one are opened only when it refers to a variable or local."""

    def __init__(self, path: str, edited: Mapping[str, File] | None = None) -> None:
        self.path = path
        self.edited = dict(edited or {})
        self.is_folder = Path(path).is_dir()
        self.folder = Path(path) if self.is_folder else Path(path).parent

    def with_file(self, file: File) -> "Configuration":
        return Configuration(self.path, {**self.edited, file.path: file})

    @cached_property
    def own_files(self) -> list[File]:
        return [self._file(path) for path in (self._beside(".tf") if self.is_folder else [self.path])]

    @cached_property
    def own(self) -> list[Block]:
        return [file.parse() for file in self.own_files]

    @cached_property
    def everything(self) -> list[Block]:
        others = [] if self.is_folder else [one for one in self._beside(".tf") if Path(one) != Path(self.path)]
        return [*(self._file(path).parse() for path in others), *self.own]

    def blocks(self, *header: str) -> list[Block]:
        return [block for file in self.everything for block in file.blocks(*header)]

    def declaration(self, variable: str) -> dict[str, Expression]:
        return {key: value for one in self.blocks("variable", variable) for key, value in one.attributes.items()}

    def definition(self, reference: Steps) -> Expression | None:
        """What gives `var.NAME` or `local.NAME` its value."""
        match reference:
            case ("local", str(name), *_):
                return self._locals.get(name)
            case ("var", str(name), *_):
                return self._given.get(name) or self.declaration(name).get("default")
        return None

    def sources(self, expression: Expression) -> dict[Steps, Expression]:
        """The definitions of all the variables and locals that it depends on."""
        found: dict[Steps, Expression] = {}
        waiting = [expression]
        while waiting:
            for name in free_names(waiting.pop().node):
                reference = steps_from(name)[:2]
                if reference not in found and (definition := self.definition(reference)):
                    found[reference] = definition
                    waiting.append(definition)
        return found

    def uses(self, reference: Steps) -> list[Expression]:
        """Where this value, a part of it or its whole is used, leaving out validations and outputs."""
        return [
            Expression(block.file, name)
            for block in self.blocks()
            if block.header[0] not in {"variable", "output"}
            for name in free_names(block.node)
            if all(ours == theirs for ours, theirs in zip(reference, steps_from(name), strict=False))
        ] + [
            Expression(value.file, name)
            for file in self.own
            for value in file.attributes.values()
            for name in free_names(value.node)
            if steps_from(name)[:2] == reference[:2]
        ]

    def trail(self, expression: Expression, steps: Steps) -> Iterator[Expression]:
        """The expressions on the way to where a part of a value is written."""
        seen = set()
        place: Expression | None = expression
        while place and (mark := (place.file.path, place.node.id)) not in seen:
            seen.add(mark)
            yield place
            if reference := place.reference:
                place, steps = self.definition(reference), reference[2:] + steps
            elif steps:
                place, steps = place.member(steps[0]), steps[1:]
            else:
                return

    @cached_property
    def _locals(self) -> dict[str, Expression]:
        return {name: value for block in self.blocks("locals") for name, value in block.attributes.items()}

    @cached_property
    def _given(self) -> dict[str, Expression]:
        paths = [path for name in _VALUE_FILES for path in self._beside(name) if Path(path).name == name]
        files = (self._file(path).parse() for path in (*paths, *self._beside(*_AUTOMATIC)))
        return {name: value for file in files for name, value in file.attributes.items()}

    def _file(self, path: str) -> File:
        return self.edited.get(path) or File.load(path)

    def _beside(self, *endings: str) -> list[str]:
        """In Terraform's order: by name, with override files last."""
        if not self.is_folder and not Path(self.path).is_file():
            return []
        found = (one for one in self.folder.glob("[!.]*") if one.name.endswith(endings) and one.is_file())
        return [str(one) for one in sorted(found, key=lambda one: (one.name.endswith("override.tf"), one.name))]
