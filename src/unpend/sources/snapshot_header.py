"""A snapshot's first item: what its objects alone would not tell."""

import msgspec

from unpend.model.meta import Time
from unpend.sources.documents import Json
from unpend.sources.dump_objects import ObjectError

KIND = "UnpendSnapshot"
VERSION = 1


class Unseen(msgspec.Struct, rename="camel"):
    cause: str
    seen_in: list[str] = []


class Header(msgspec.Struct, rename="camel", kw_only=True, tag=KIND, tag_field="kind"):
    api_version: str = "unpend/v1"
    snapshot_version: int
    written_by: str = ""
    written_at: Time | None = None
    # Null if it was made from a dump.
    server_time: Time | None = None
    server_version: str | None = None
    policy_api: str | None = None
    # The kinds that were listed in full, and those that were not.
    listed: list[str] = []
    unseen: dict[str, Unseen] = {}


class _Versioned(msgspec.Struct, rename="camel"):
    snapshot_version: int


def decode(text: Json) -> Header:
    try:
        version = msgspec.json.decode(text, type=_Versioned).snapshot_version
        if version > VERSION:
            raise ObjectError(f"the snapshot has version {version}, which needs a newer unpend")
        return msgspec.json.decode(text, type=Header)
    except msgspec.ValidationError as error:
        raise ObjectError(f"the snapshot's header is damaged: {error}") from None
