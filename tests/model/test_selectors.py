"""The label selectors that `-l` takes."""

import pytest

from unpend.errors import InputError
from unpend.model.selectors import labels_match, parse_selector

LABELS = {"app": "web", "example.com/tier": "", "generation": "7"}


@pytest.mark.parametrize(
    ("text", "matches"),
    [
        ("", True),
        ("app=web", True),
        ("app == web", True),
        ("app=db", False),
        ("app!=web", False),
        ("absent!=web", True),
        ("example.com/tier=", True),
        ("app in (db, web),generation>6", True),
        ("app notin (db,web)", False),
        ("app, !absent", True),
        ("!app", False),
        ("generation<7", False),
    ],
)
def test_a_selector_reads_as_in_kubectl(text, matches):
    assert labels_match(parse_selector(text), LABELS) is matches


@pytest.mark.parametrize(
    "text", ["app=web,", ",", "app in web", "app in (a", "=web", "app=a b", "app: web", "(" * 9999]
)
def test_a_malformed_selector_is_refused(text):
    with pytest.raises(InputError, match="not a label selector"):
        parse_selector(text)
