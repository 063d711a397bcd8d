"""Objects of kinds that unpend has no model for: their specs as they are, and what their statuses have in common."""

from typing import NamedTuple

import msgspec

from unpend.model.meta import ApiObject, ApiStruct, Condition, parse_api_group


class CustomKind(NamedTuple):
    """A kind outside the core group, and the names under which kubectl knows it."""

    kind: str
    group: str
    # Empty if the kind is known only from an object or from a reference to one.
    plural: str = ""
    other_names: tuple[str, ...] = ()
    # These two are known only if a server has told them.
    version: str = ""
    namespaced: bool = True

    @property
    def resource(self) -> str:
        """The name that kubectl cannot mistake for another kind's."""
        return ".".join(filter(None, (self.plural or self.kind.lower(), self.group)))

    def is_called(self, word: str) -> bool:
        """Whether kubectl takes the word for this kind: a name, `NAME.GROUP` or `NAME.VERSION.GROUP`, in any case."""
        name, _, qualifier = word.lower().partition(".")
        singular = self.kind.lower()
        plurals = (self.plural,) if self.plural else (f"{singular}s", f"{singular}es", f"{singular[:-1]}ies")
        if name not in (singular, *plurals, *self.other_names):
            return False
        return (
            not qualifier or f"{self.group}.".startswith(f"{qualifier}.") or qualifier.partition(".")[2] == self.group
        )


class CustomCondition(Condition, frozen=True):
    """A condition that may say which generation of the spec it is about."""

    observed_generation: int = 0


class CustomStatus(ApiStruct, frozen=True):
    """The fields of a status that most operators write, under whichever name."""

    conditions: tuple[CustomCondition, ...] = ()
    phase: str = ""
    message: str = ""
    observed_generation: int = 0


class CustomResource(ApiObject):
    """An object of any such kind. It is kept apart from the objects of known kinds, whose names it may share."""

    kind_name: str = ""
    # Decoded only for a fix. It is null if it is not known, and a snapshot has only a part of it.
    spec: msgspec.Raw = msgspec.Raw(b"null")
    status: CustomStatus = CustomStatus()
    # Whether its spec asks for nothing to run: it is suspended, say, or has no replicas.
    is_switched_off: bool = False
    # Whether its spec has containers, which shows that its kind makes pods.
    has_pod_template: bool = False

    @property
    def kind(self) -> str:
        return self.kind_name

    @property
    def group(self) -> str:
        return parse_api_group(self.api_version)

    @property
    def custom_kind(self) -> CustomKind:
        return CustomKind(self.kind, self.group)

    @property
    def key(self) -> tuple[str, str, str, str]:
        """Equal for two copies of one object."""
        return self.group, self.kind, self.namespace, self.name
