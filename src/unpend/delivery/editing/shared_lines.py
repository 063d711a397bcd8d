"""Finds what else stands on a changed line of YAML, JSON or Terraform, and shortens the line if that may be secret.

A password can look like anything, so a value that the edit leaves alone is shown only under a key that is known to
hold none. The text is not parsed, because a line may be a piece of anything, such as of YAML inside a JSON string.
"""

import difflib
import re
from collections import Counter
from collections.abc import Sequence
from itertools import chain, groupby
from typing import NamedTuple

from unpend.text.secrets import LABEL_MAPS, SECRET_FIELDS, shows_sign_of_credential

_GAP = "..."
_COMMA, _LINE_END, _ESCAPED_LINE_END = ",", "\n", r"\n"
_WORD = re.compile(r"""[^\s"'{}\[\](),:=\\]+""")
_TOKEN = re.compile(rf"{_WORD.pattern}|\\.|\s+|.", re.DOTALL)
_STRING_OR_COMMENT = re.compile(
    r""""(?:\\.|[^"\\])*+"|(?<!\w)'[^']*+'|(?P<comment>(?<!\S)(?:\#|//).*|/\*.*?(?:\*/|$))"""
)
_OPENING_KEY = re.compile(r" *(?:- )?[A-Za-z_]+(?::| +=)(?= )")
_QUANTITY = r"\d{1,5}(?:\.\d{1,3})?(?:[mkKMGT%]i?)?"
_PLAIN_VALUE = re.compile(rf"{_QUANTITY}|true|false|null|[-|>&~]|&\w+")
_PROSE = re.compile(rf"(?:[A-Z]?[a-z]{{1,16}}|[A-Z]{{1,5}}|{_QUANTITY}|[-#/*]+)?[.;]?")
# All below these keys is about placement or size.
_PLAIN_SECTIONS = LABEL_MAPS | {
    *("affinity", "nodeAffinity", "podAffinity", "podAntiAffinity", "matchExpressions", "requirements"),
    *("tolerations", "taints", "topologySpreadConstraints", "requests", "limits", "ports", "strategy"),
}
_PLAIN_KEYS = frozenset(
    (
        *("apiVersion", "kind", "name", "namespace", "image", "tag", "priorityClassName", "storageClassName"),
        *("operator", "effect", "topologyKey", "whenUnsatisfiable", "matchLabelKeys", "type"),
        *("cpu", "memory", "storage", "protocol", "accessModes", "restartPolicy", "groupName"),
        *("server_type", "location", "instance_types", "instanceType", "instanceTypes", "machine_type", "vm_size"),
    )
)
# A mapping with one of these keys is a taint, a toleration or a selector, whose other parts are plain too.
_TAINT_KEYS = frozenset({"effect", "operator"})
_TAINT_PARTS = frozenset({"key", "value", "values"})
_KNOWN_KEYS = _PLAIN_KEYS | _TAINT_PARTS
_MAX_ALIGNED_TOKENS = 2000


class ChangedLines:
    """All the lines that one edit removes and adds."""

    def __init__(self, removed: Sequence[str], added: Sequence[str]) -> None:
        old, new = (Counter(chain.from_iterable(map(_split_tokens, lines))) for lines in (removed, added))
        self._shared = {token for token in old.keys() & new.keys() if _WORD.fullmatch(token)}
        self._unchanged = {word for word in self._shared if old[word] == new[word]}

    def may_hold_secret(self, line: str) -> bool:
        """Whether it has a comment that is not plain prose, or a value that stays and is not known to be plain."""
        comments = (match["comment"] for match in _STRING_OR_COMMENT.finditer(line) if match["comment"])
        if not all(map(_is_plain_comment, comments)):
            return True
        tokens = _split_tokens(line)
        if _ESCAPED_LINE_END in tokens:
            # The line holds a whole document as a string.
            return not self._shared.isdisjoint(tokens)
        return any(word.text in self._shared and not _is_plain(word) for word in _list_words(tokens))

    def shorten(self, removed: Sequence[str], added: Sequence[str]) -> tuple[list[str], list[str]]:
        """The lines of a hunk with only what changes in them, each part after its key."""
        old, new = (
            [token for line in lines for token in (*_split_tokens(line), _LINE_END)] for lines in (removed, added)
        )
        old_changes, new_changes = _find_changed_positions(old, new)
        return self._format_parts(old, old_changes), self._format_parts(new, new_changes)

    def _format_parts(self, tokens: list[str], changed: set[int]) -> list[str]:
        shown = {position for position in changed if tokens[position] not in self._unchanged}
        # A line's first key tells where in the file the change is.
        for start in (0, *(position + 1 for position, token in enumerate(tokens) if token == _LINE_END)):
            shown.update(_find_opening_key(tokens, start))
        for position in changed:
            if position - 1 not in changed:
                shown.update(_find_key_before(tokens, position))
            if tokens[position + 1 : position + 2] == ['"']:
                shown.add(position + 1)
        parts = (token if position in shown or token == _LINE_END else None for position, token in enumerate(tokens))
        runs = groupby(parts, key=lambda part: part is None)
        text = "".join(f" {_GAP} " if is_hidden else "".join(filter(None, run)) for is_hidden, run in runs)
        return [line.rstrip() for line in text.split(_LINE_END)[:-1]]


def _split_tokens(line: str) -> list[str]:
    """The words, spaces and punctuation of a line, without its comments."""
    code = _STRING_OR_COMMENT.sub(lambda match: "" if match["comment"] else match[0], line)
    return _TOKEN.findall(code.rstrip())


def _is_plain_comment(comment: str) -> bool:
    words = re.split(r"[\s,()']+", comment)
    return not shows_sign_of_credential(comment) and all(map(_PROSE.fullmatch, words))


class _Word(NamedTuple):
    """A key or a value, and where on its line it stands."""

    text: str
    is_key: bool
    # The keys under which it stands, the outermost first.
    keys: list[str]
    # All the keys of the mapping that holds it, or that holds its list.
    sibling_keys: set[str]


def _list_words(tokens: list[str]) -> list[_Word]:
    significant = [token for token in tokens if token.strip(" \t\"'")]
    words = []
    # For each open bracket, the key before it and the keys beside that.
    outer: list[tuple[str, set[str]]] = []
    key, sibling_keys = "", set[str]()
    for position, token in enumerate(significant):
        if token in ("{", "["):
            outer.append((key, sibling_keys))
            key, sibling_keys = "", set() if token == "{" else sibling_keys  # noqa: S105
        elif token in ("}", "]"):
            key, sibling_keys = "", outer.pop()[1] if outer else set()
        elif token == _COMMA:
            key = ""
        elif _WORD.fullmatch(token):
            is_key = not key and _starts_value(significant[position + 1 : position + 3])
            words.append(_Word(token, is_key, [name for name, _ in (*outer, (key, None)) if name], sibling_keys))
            if is_key:
                key = token
                sibling_keys.add(key)
    return words


def _starts_value(following: list[str]) -> bool:
    """An equals sign with nothing after it is the padding of base64."""
    sign, value = [*following, "", ""][:2]
    return sign == ":" or (sign == "=" and value not in ("", "=", ",", "]", "}"))


def _is_plain(word: _Word) -> bool:
    keys, own_key = word.keys, "".join(word.keys[-1:])
    if not SECRET_FIELDS.keys().isdisjoint(keys) and LABEL_MAPS.isdisjoint(keys):
        return False
    if word.text not in _KNOWN_KEYS and word.is_key and shows_sign_of_credential(word.text):
        return False
    if not _PLAIN_SECTIONS.isdisjoint(keys) or word.is_key or _PLAIN_VALUE.fullmatch(word.text):
        return True
    if "@" in word.text or shows_sign_of_credential(word.text):
        return False
    return own_key in _PLAIN_KEYS or (own_key in _TAINT_PARTS and not _TAINT_KEYS.isdisjoint(word.sibling_keys))


def _find_changed_positions(old: list[str], new: list[str]) -> tuple[set[int], set[int]]:
    # Pieces of up to a comma are aligned first: there are fewer of them than tokens, and fewer are alike.
    old_pieces, new_pieces = _split_at_commas(old), _split_at_commas(new)
    matcher = difflib.SequenceMatcher(None, list(old_pieces.values()), list(new_pieces.values()))
    old_starts, new_starts = [*old_pieces, len(old)], [*new_pieces, len(new)]
    old_changes: set[int] = set()
    new_changes: set[int] = set()
    for verb, old_from, old_to, new_from, new_to in matcher.get_opcodes():
        if verb == "equal":
            continue
        old_start, new_start = old_starts[old_from], new_starts[new_from]
        old_part, new_part = old[old_start : old_starts[old_to]], new[new_start : new_starts[new_to]]
        is_long = len(new_part) > _MAX_ALIGNED_TOKENS
        for step, *ends in difflib.SequenceMatcher(None, old_part, new_part, autojunk=is_long).get_opcodes():
            if step != "equal":
                old_changes.update(range(old_start + ends[0], old_start + ends[1]))
                new_changes.update(range(new_start + ends[2], new_start + ends[3]))
    return old_changes, new_changes


def _split_at_commas(tokens: list[str]) -> dict[int, tuple[str, ...]]:
    starts = [0, *(position + 1 for position, token in enumerate(tokens) if token == _COMMA)]
    return {start: tuple(tokens[start:end]) for start, end in zip(starts, [*starts[1:], len(tokens)], strict=True)}


def _find_opening_key(tokens: list[str], start: int) -> range:
    """The positions of the indentation and the key with which a line of YAML or Terraform starts."""
    opening = _OPENING_KEY.match("".join(tokens[start : start + 8]))
    return range(start, start + len(_TOKEN.findall(opening[0]))) if opening else range(0)


def _find_key_before(tokens: list[str], position: int) -> range:
    """The positions of the key whose value starts here, with what stands between them. Empty if there is none."""
    start = position
    while start and tokens[start - 1] != _LINE_END and not tokens[start - 1].strip(" \"':="):
        start -= 1
    if not start or not _WORD.fullmatch(tokens[start - 1]) or {":", "="}.isdisjoint(tokens[start:position]):
        return range(0)
    is_quoted = tokens[start - 2 : start - 1] == ['"']
    return range(start - 1 - is_quoted, position)
