"""What a source delivers: the objects, and what it could not see."""

from collections.abc import Sequence
from datetime import datetime
from typing import cast

import msgspec

from unpend.model.meta import ApiObject, ObjectT


class UnreadKind(msgspec.Struct, frozen=True):
    """A kind that was not read in full."""

    # A clause that ends "..., because": "you may not list nodes".
    cause: str
    # The namespaces in which it was read in full all the same.
    seen_in: frozenset[str] = frozenset()


class Inventory(msgspec.Struct):
    """All that was read from a cluster or a dump, before it is indexed. Its maps are keyed by the name of a kind."""

    # No object is listed twice.
    objects: dict[str, list[ApiObject]] = {}
    unread_kinds: dict[str, UnreadKind] = {}
    # The unread kinds that no verdict needs are kept apart.
    unread_optional_kinds: dict[str, UnreadKind] = {}
    # The kinds that the source listed in full, so that "none" is a fact: every kind of a live cluster that was not
    # refused, and a dump's typed lists. Any other kind of which there is nothing may just have been left out.
    listed_kinds: set[str] = set()
    server_version: str | None = None
    # The server's clock. A dump has none.
    now: datetime | None = None
    # The API version under which the cluster serves MutatingAdmissionPolicies, if it is known to.
    mutating_policy_api: str | None = None
    warnings: list[str] = []

    def all(self, kind: type[ObjectT]) -> Sequence[ObjectT]:
        return cast("Sequence[ObjectT]", self.objects.get(kind.__name__, ()))
