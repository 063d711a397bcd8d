"""What a source delivers: the objects, and what it could not see."""

from collections.abc import Sequence
from datetime import datetime
from typing import TypeVar, cast

import msgspec

from unpend.model.meta import Object

AnyObject = TypeVar("AnyObject", bound=Object)


class Gap(msgspec.Struct, frozen=True):
    """A kind that was not read in full."""

    # A clause that ends "..., because": "you may not list nodes".
    cause: str
    # The namespaces in which it was read in full all the same.
    seen_in: frozenset[str] = frozenset()


class Inventory(msgspec.Struct):
    # By kind; each object once.
    objects: dict[str, list[Object]] = {}
    gaps: dict[str, Gap] = {}
    # Likewise for the kinds that no verdict needs.
    optional_gaps: dict[str, Gap] = {}
    # The kinds that the source listed in full, so that "none" is a fact: every kind of a live cluster that was not
    # refused, and a dump's typed lists. Any other kind of which there is nothing may just have been left out.
    listed: set[str] = set()
    server_version: str | None = None
    # The server's clock. A dump has none.
    now: datetime | None = None
    # The API version under which the cluster serves MutatingAdmissionPolicies, if it is known to.
    policy_api: str | None = None
    warnings: list[str] = []

    def all(self, kind: type[AnyObject]) -> Sequence[AnyObject]:
        return cast("Sequence[AnyObject]", self.objects.get(kind.__name__, ()))
