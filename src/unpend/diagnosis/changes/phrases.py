"""Words the differences between two templates, without any value that may be secret."""

from collections.abc import Iterable

from unpend.catalog.template_fields import FIELD_NOUNS, KEY_NOUNS
from unpend.diagnosis.changes.differences import Difference
from unpend.diagnosis.changes.history import Revision
from unpend.model.patches import value_at
from unpend.text.english import format_list, format_quote, format_resource
from unpend.text.redacted import REDACTED_PREFIX

_MOST_FIELDS_NAMED = 4


def name_revision(revision: Revision, unnumbered: str) -> str:
    return f"revision {revision.number}" if revision.number else unnumbered


def describe_difference(difference: Difference, *, names_container: bool) -> str:
    """A clause with no subject: "changed the image from 2.7.3 to 2.8.0"."""
    noun = name_field(difference, names_container=names_container)
    before, after = difference.before, difference.after
    has_values = not difference.may_be_secret and not any(isinstance(value, dict | list) for value in (before, after))
    if before is None:
        return f"set {noun} to {_format_value(after)}" if has_values else f"added {noun}"
    if after is None:
        return f"removed {noun}, which was {_format_value(before)}" if has_values else f"removed {noun}"
    if not has_values:
        return f"changed {noun}"
    if difference.field == "image":
        before, after = _shorten_images(str(before), str(after))
    return f"changed {noun} from {_format_value(before)} to {_format_value(after)}"


def list_fields(differences: Iterable[Difference], *, names_container: bool) -> str:
    nouns = (name_field(difference, names_container=names_container) for difference in differences)
    return format_list(nouns, _MOST_FIELDS_NAMED)


def name_field(difference: Difference, *, names_container: bool) -> str:
    """With `names_container`, a field of a container says of which."""
    noun = _find_noun(difference)
    return f"{noun} of container {difference.container}" if names_container and difference.container else noun


def has_several_containers(revision: Revision) -> bool:
    if revision.template:
        paths = (("spec", "containers", 1), ("spec", "initContainers", 0))
        return any(value_at(revision.template, path) for path in paths)
    return any(len(pod.spec.containers + pod.spec.init_containers) > 1 for pod in revision.pods[:1])


def _find_noun(difference: Difference) -> str:
    *parents, last = difference.keys
    if last == REDACTED_PREFIX:
        return "an annotation"
    if noun := KEY_NOUNS.get(".".join(parents)):
        return noun.format(key=format_quote(format_resource(last) if parents[0] == "resources" else last))
    for length in range(len(difference.keys), 0, -1):
        noun = FIELD_NOUNS.get(".".join(difference.keys[:length]), "")
        if not noun or ("{item}" in noun and not difference.item):
            continue
        noun = noun.format(item=format_quote(difference.item))
        # The inner fields of an affinity have names too long to help.
        return noun if length == len(difference.keys) or parents[0] == "affinity" else f"the {last} of {noun}"
    return format_quote(difference.field)


def _shorten_images(before: str, after: str) -> tuple[str, str]:
    """Gives only the tags, if the rest is the same. Tags such as `2` or `main` keep the image's short name."""
    (old_name, _, old_tag), (new_name, _, new_tag) = before.rpartition(":"), after.rpartition(":")
    are_tags = old_name and old_name == new_name and "@" not in old_name and "/" not in old_tag + new_tag
    if not are_tags:
        return before, after
    if "." in old_tag and "." in new_tag:
        return old_tag, new_tag
    return before.rpartition("/")[2], after.rpartition("/")[2]


def _format_value(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else format_quote(str(value)) or '""'
