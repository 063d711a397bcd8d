"""Does small random damage to bytes and to documents."""

import copy
import json
from random import Random

HOSTILE = "\x1b]0;x\x07\x1b[31m[bold]<script>'\"`$(x)\u202e\n|"
_PIECES = [
    *(bytes([byte]) for byte in b"\0\xff\n\r\t \"'\\{}[](),:=!&*#|>-.0e"),
    *(word.encode() for word in ("9" * 5000, "null", "---\n", "\ufeff", "\u0663", " in ", "\\ud800", HOSTILE)),
]
_VALUES = [
    *(None, True, 0, -1, 1, 2**31, 2**70, 0.5, 1e300, [], {}, [None], [[]], {"": {}}, [{}]),
    *("", " ", "0", "-1", "1e99", "100%", "-5%", "x%", "9" * 30, "a/b/c", "\u0663", "x" * 500, HOSTILE),
    *("0001-01-01T00:00:00Z", "9999-12-31T23:59:59Z"),
]


def mutate_bytes(random: Random, samples: list[bytes]) -> bytes:
    """Returns one of the samples, with a few stretches cut out, repeated or replaced."""
    data = random.choice(samples)
    for _ in range(random.choice((1, 1, 2, 4))):
        start = random.randint(0, len(data))
        end = min(start + random.choice((0, 1, 1, 3, 20, 300)), len(data))
        donor = random.choice(samples)
        offset = random.randint(0, len(donor))
        middle = random.choice((b"", random.choice(_PIECES), data[start:end] * 3, donor[offset : offset + 30]))
        data = data[:start] + middle + data[end:]
    return data


def mutate_objects(random: Random, objects: list[dict]) -> list[dict]:
    """Returns a copy with some fields deleted or replaced.

    Most new values have the right type, since the reader stops at the first that does not.
    """
    objects = copy.deepcopy(objects)
    for _ in range(random.choice((1, 3, 10, 30))):
        kind = random.choice(objects).get("kind")
        of_kind = [manifest for manifest in objects if manifest.get("kind") == kind]
        # An object that has lost all its fields gets a stand-in, so that the change goes nowhere.
        fields = list(_walk_fields(random.choice(of_kind))) or [({"": 0}, "")]
        parent, key = random.choice(fields)
        same_type = [value for value in _VALUES if type(value) is type(parent[key])] or _VALUES
        donor = random.choice(objects)
        borrowed = [donor_parent[key] for donor_parent, donor_key in _walk_fields(donor) if donor_key == key]
        if random.random() < 0.25:
            del parent[key]
        else:
            values = random.choice([_VALUES, *[same_type, borrowed or same_type] * 10])
            parent[key] = copy.deepcopy(random.choice(values))
    return objects


def with_hostile_text(random: Random, json_text: str) -> str:
    """Changes one string of a JSON document wherever it stands, so that references to it still hold."""
    word = random.choice(json_text.split('"')[1::2])
    return json_text.replace(f'"{word}"', json.dumps(word + HOSTILE))


def _walk_fields(value):
    """Yields each dictionary or list inside the value, once with each of its keys or indexes."""
    if not isinstance(value, dict | list):
        return
    keys = value if isinstance(value, dict) else range(len(value))
    for key in keys:
        if key != "managedFields":
            yield value, key
            yield from _walk_fields(value[key])
