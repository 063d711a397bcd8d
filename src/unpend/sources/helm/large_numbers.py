"""Keeps a number that was given with --set from turning into `2.0240101e+07`.

Helm reads `--set tag=20240101` as an integer, but every stored value as a float, which a template prints with an
exponent from a million on. So any upgrade that keeps the values changes that tag, or a password of digits. As a string
it prints as it did. The number is quoted by its key's name and never shown, since it may be a secret.
"""

import re
import shlex
from collections.abc import Sequence
from contextlib import suppress

import msgspec

from unpend.sources.helm.comparison import find_differing_paths
from unpend.sources.helm.manifests import RenderedObjects
from unpend.sources.helm.program import HelmError
from unpend.sources.helm.renderer import ChartRenderer
from unpend.sources.helm.values import HelmValues, diff_values

# For compact JSON, in a syntax that both Python and `sed -E` read. `{}` is a pattern for the keys.
_ENTRY = '"({})":([0-9]{{7,}})([,}}])'
_QUOTED_ENTRY = r'"\1":"\2"\3'
# Each takes a rendering.
_MAX_KEYS_TRIED = 8


def find_keys_to_quote(renderer: ChartRenderer, stored_values: HelmValues, installed: RenderedObjects) -> list[str]:
    """The keys whose numbers, as strings, bring the rendering closer to what the release has installed."""

    def count_differences(rendering: RenderedObjects) -> int:
        return sum(len(find_differing_paths(document, rendering.get(key))) for key, document in installed.items())

    entries = re.findall(_ENTRY.format("[A-Za-z0-9_-]+"), msgspec.json.encode(stored_values).decode())
    candidates = list(dict.fromkeys(key for key, *_ in entries))[:_MAX_KEYS_TRIED]
    difference_count = count_differences(renderer.baseline) if candidates else 0
    if not difference_count:
        return []
    keys = []
    for key in candidates:
        overlay = diff_values(renderer.user_values, quote_numbers(renderer.user_values, [key]))
        # A schema may demand a number.
        with suppress(HelmError):
            if count_differences(renderer.render(overlay)) < difference_count:
                keys.append(key)
    return keys


def quote_numbers(values: HelmValues, keys: Sequence[str]) -> HelmValues:
    """Does to the values what the command of `format_quoting_command` does."""
    text = re.sub(_ENTRY.format("|".join(keys)), _QUOTED_ENTRY, msgspec.json.encode(values).decode())
    return msgspec.json.decode(text, type=HelmValues)


def format_quoting_command(keys: Sequence[str]) -> str:
    """A filter for the output of `helm get values -o json`."""
    return shlex.join(["sed", "-E", f"s/{_ENTRY.format('|'.join(keys))}/{_QUOTED_ENTRY}/g"])
