"""A snapshot's first item: what its objects alone would not tell."""

import msgspec

from unpend.model.meta import Time
from unpend.sources.formats.api_objects import InvalidObjectError
from unpend.sources.formats.json_or_yaml import JsonBytes

SNAPSHOT_KIND = "UnpendSnapshot"
SNAPSHOT_VERSION = 1


class UnreadKindRecord(msgspec.Struct, rename="camel"):
    cause: str
    seen_in: list[str] = []


class SnapshotHeader(msgspec.Struct, rename="camel", kw_only=True, tag=SNAPSHOT_KIND, tag_field="kind"):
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
    unseen: dict[str, UnreadKindRecord] = {}


class _Versioned(msgspec.Struct, rename="camel"):
    snapshot_version: int


def decode_snapshot_header(text: JsonBytes) -> SnapshotHeader:
    try:
        version = msgspec.json.decode(text, type=_Versioned).snapshot_version
        if version > SNAPSHOT_VERSION:
            raise InvalidObjectError(f"the snapshot has version {version}, which needs a newer unpend")
        return msgspec.json.decode(text, type=SnapshotHeader)
    except msgspec.ValidationError as error:
        raise InvalidObjectError(f"the snapshot's header is damaged: {error}") from None
