"""The one table of the fields of a Kubernetes object that may hold a secret.

A snapshot leaves these fields out, and `--apply` hides them in its diff, whatever their values look like: a password
can look like anything. A fix cannot hide what it writes, so one that would print a secret is not offered. A field is
known by its name, wherever in an object it stands.
"""

import re
from collections.abc import Iterable, Iterator
from enum import Enum, auto

from unpend.model.patches import FieldPath, PatchOperation, parse_json_pointer, value_at
from unpend.text.credentials import hide_credentials


class SecretPart(Enum):
    """Which part of a field may be secret."""

    WHOLE = auto()
    # The `value` of each item of a list. The items' names and references are not secret.
    EACH_VALUE = auto()
    # The field's `path`, if that has a query.
    PATH_WITH_QUERY = auto()
    # The field's `message`.
    MESSAGE = auto()
    # The field is prose, and only what `hide_credentials` finds in it is secret.
    QUOTED_CREDENTIALS = auto()


SECRET_FIELDS: dict[str, SecretPart] = {
    # Of any object. `kubectl apply` keeps a copy of the whole object in an annotation.
    "annotations": SecretPart.WHOLE,
    # Of a container, its probes and its hooks.
    "args": SecretPart.WHOLE,
    "command": SecretPart.WHOLE,
    "env": SecretPart.EACH_VALUE,
    "gmsaCredentialSpec": SecretPart.WHOLE,
    "httpGet": SecretPart.PATH_WITH_QUERY,
    "httpHeaders": SecretPart.WHOLE,
    # Of a volume, a StorageClass or a DeviceClass. Most are free-form, for a driver or from one.
    "attachmentMetadata": SecretPart.WHOLE,
    "mountOptions": SecretPart.WHOLE,
    "options": SecretPart.WHOLE,
    "parameters": SecretPart.WHOLE,
    "repository": SecretPart.WHOLE,
    "volumeAttributes": SecretPart.WHOLE,
    # Of a webhook. A URL may hold a login, or a token in its path.
    "caBundle": SecretPart.WHOLE,
    "url": SecretPart.WHOLE,
    # Of a ConfigMap. A driver's report on a device is called `data` too.
    "binaryData": SecretPart.WHOLE,
    "data": SecretPart.WHOLE,
    # Of a container's status, whose message may quote the output of the container or of a hook.
    "terminated": SecretPart.MESSAGE,
    "waiting": SecretPart.MESSAGE,
    # Of a condition, an event or a PriorityClass.
    "description": SecretPart.QUOTED_CREDENTIALS,
    "message": SecretPart.QUOTED_CREDENTIALS,
    "note": SecretPart.QUOTED_CREDENTIALS,
}

# Most changes to these fields are plain settings, such as a log level. If a fix could print none of them, hardly any
# rollout could be rolled back. So it may print those that show no sign of a credential.
MOSTLY_SETTINGS = frozenset({"annotations", "args", "command", "env"})
_CREDENTIAL_SIGNS = re.compile(r"(?i)pass|pwd|secret|token|credential|key|auth|dsn|salt|pepper|hmac|private|://[^/]*@")
# What a generator makes: a long word in which small letters, capitals and digits alternate, or a long run of hex.
_WORD = re.compile(r"[A-Za-z0-9]{10,}")
_LONGEST_JUDGED_WORD = 64
_DIGITS_AMONG_LETTERS = re.compile(r"(?=.*[a-z])(?=.*[A-Z]).*\d[A-Za-z]+\d")
_LONG_HEX = re.compile(r"[0-9a-fA-F]{32}")
# A setting with such a name is a digest, which looks generated and is no secret.
_DIGEST_SIGNS = re.compile(r"(?i)checksum|hash|digest|sha(?![a-z])|commit|revision|version")
# How mysql takes a password, and curl a login.
_SHORT_LOGIN_FLAG = re.compile(r"(?:^|\s)(?:-p[^\s\d]|-u\s*\S+:)")

# The keys of these maps are the user's. A label may be called `env` or `command`, and is no secret for that.
LABEL_MAPS = frozenset({"labels", "matchLabels", "nodeSelector", "selector"})

# A StorageClass's `parameters` are known to hold no secret if it has only these.
HARMLESS_CLASS_PARAMETERS = frozenset(
    (
        *("type", "fsType", "fstype", "csi.storage.k8s.io/fstype", "encrypted", "iops", "iopsPerGB", "throughput"),
        *("zone", "zones", "replication-type", "skuName", "skuname", "kind", "cachingmode", "storageaccounttype"),
        *("numberOfReplicas", "staleReplicaTimeout", "dataLocality"),
    )
)


def is_secret(path: FieldPath, value: object) -> bool:
    """Whether the string, number or boolean at this path of an object may be secret."""
    for position, field in enumerate(path):
        if field in LABEL_MAPS:
            return False
        part = SECRET_FIELDS.get(str(field))
        if part and _is_in_part(part, path[position + 1 :], value):
            return True
    return False


def find_secrets(value: object, path: FieldPath = ()) -> Iterator[tuple[FieldPath, object]]:
    """Yields each scalar that may be secret, with its path. `path` is where `value` stands in its object."""
    for scalar_path, scalar in walk_scalars(value, path):
        if is_secret(scalar_path, scalar):
            yield scalar_path, scalar


def find_secrets_in_patch(patch: Iterable[PatchOperation]) -> Iterator[tuple[FieldPath, object]]:
    """Yields the secrets that printing the patch would show, also those deep in a list that it replaces whole."""
    for operation in patch:
        yield from find_secrets(operation.get("value"), parse_json_pointer(operation["path"]))


def is_plain_setting(document: object, path: FieldPath) -> bool:
    """Whether a fix may print the scalar at this path, although its field is in the table."""
    field = next((step for step in path if step in SECRET_FIELDS), None)
    if field not in MOSTLY_SETTINGS:
        return False
    *parent_path, last_step = path
    parent, value = value_at(document, tuple(parent_path)), str(value_at(document, path))
    if "checksum" in str(last_step):
        # Charts name such annotations for what they hash, which is often a Secret.
        names = []
    elif isinstance(parent, dict):
        names = [last_step, parent.get("name", "")]
    else:
        # An argument is named by the flag before it.
        names = parent[: int(last_step)][-1:]
    text = " ".join(map(str, (*names, value)))
    if _looks_generated(value) and not _DIGEST_SIGNS.search(f"{last_step} {text}"):
        return False
    return (
        hide_credentials(value) == value and not shows_sign_of_credential(text) and not _SHORT_LOGIN_FLAG.search(text)
    )


def _looks_generated(text: str) -> bool:
    words = (word[:_LONGEST_JUDGED_WORD] for word in _WORD.findall(text))
    return any(_DIGITS_AMONG_LETTERS.match(word) or _LONG_HEX.match(word) for word in words)


def shows_sign_of_credential(text: str) -> bool:
    return bool(_CREDENTIAL_SIGNS.search(text))


def walk_scalars(value: object, path: FieldPath = ()) -> Iterator[tuple[FieldPath, object]]:
    """Yields each string, number and boolean in a JSON value, with its path."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from walk_scalars(item, (*path, key))
    elif isinstance(value, list | tuple):
        for position, item in enumerate(value):
            yield from walk_scalars(item, (*path, position))
    elif value is not None:
        yield path, value


def _is_in_part(part: SecretPart, path_in_field: FieldPath, value: object) -> bool:
    match part:
        case SecretPart.WHOLE:
            return True
        case SecretPart.EACH_VALUE:
            return path_in_field[-1:] == ("value",)
        case SecretPart.PATH_WITH_QUERY:
            return path_in_field == ("path",) and "?" in str(value)
        case SecretPart.MESSAGE:
            return path_in_field == ("message",)
        case SecretPart.QUOTED_CREDENTIALS:
            return hide_credentials(str(value)) != str(value)
