"""Small random damage to bytes and to documents."""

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


def of_bytes(random: Random, seeds: list[bytes]) -> bytes:
    data = random.choice(seeds)
    for _ in range(random.choice((1, 1, 2, 4))):
        start = random.randint(0, len(data))
        end = min(start + random.choice((0, 1, 1, 3, 20, 300)), len(data))
        other = random.choice(seeds)
        at = random.randint(0, len(other))
        middle = random.choice((b"", random.choice(_PIECES), data[start:end] * 3, other[at : at + 30]))
        data = data[:start] + middle + data[end:]
    return data


def of_objects(random: Random, objects: list[dict]) -> list[dict]:
    """Mostly values of the right type, since the reader stops at the first that is not."""
    objects = copy.deepcopy(objects)
    for _ in range(random.choice((1, 3, 10, 30))):
        kind = random.choice(objects).get("kind")
        of_kind = [one for one in objects if one.get("kind") == kind]
        holder, key = random.choice(list(_places(random.choice(of_kind))) or [({"": 0}, "")])
        alike = [one for one in _VALUES if type(one) is type(holder[key])]
        borrowed = [at[step] for at, step in _places(random.choice(objects)) if step == key]
        if random.random() < 0.25:
            del holder[key]
        else:
            choices = random.choice([_VALUES, *[alike or _VALUES, borrowed or alike or _VALUES] * 10])
            holder[key] = copy.deepcopy(random.choice(choices))
    return objects


def with_hostile_text(random: Random, text: str) -> str:
    """Of a JSON document: one string is changed wherever it stands, so that references to it still hold."""
    word = random.choice(text.split('"')[1::2])
    return text.replace(f'"{word}"', json.dumps(word + HOSTILE))


def _places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        if key != "managedFields":
            yield value, key
            yield from _places(value[key])
