"""Edits of a user's file change what was asked for, and no other byte."""

import json
import random

import pytest
import yaml

from unpend.delivery.editing.diffs import format_unified_diff
from unpend.delivery.editing.yaml_edit import patch_yaml_text
from unpend.errors import InputError
from unpend.fixes.proposal import FileEdit
from unpend.model.patches import compute_patch


def add(path, value):
    return {"op": "add", "path": path, "value": value}


def replace(path, value):
    return {"op": "replace", "path": path, "value": value}


def remove(path):
    return {"op": "remove", "path": path}


@pytest.mark.parametrize(
    ("before", "operation", "after"),
    [
        ("# é☃😀\na: 1  # why\nb: 2\n", replace("/a", "50m"), "# é☃😀\na: 50m  # why\nb: 2\n"),
        ("a:\n    b: 1 # x\n# c\nc: 2", add("/a/d", True), "a:\n    b: 1 # x\n    d: true\n# c\nc: 2"),
        ("a: 1", add("/b/c/d", "y"), 'a: 1\nb:\n  c:\n    d: "y"'),
        ("a: {} # none\nb: 1\n", add("/a/k", "1e3"), 'a: # none\n  k: "1e3"\nb: 1\n'),
        ("a: []\n", add("/a/-", {"k": 1, "l": 2}), "a:\n  - k: 1\n    l: 2\n"),
        ("a:\nb: 1\n", add("/a/-", "x"), "a:\n  - x\nb: 1\n"),
        ("a: ~\n", add("/a/k", None), "a:\n  k: null\n"),
        ("a:\n", replace("/a", 1), "a: 1\n"),
        ("", add("/a/b", 1), "a:\n  b: 1\n"),
        ("# only this", add("/a", 1), "# only this\na: 1\n"),
        ("---\n", add("/a", 1), "---\na: 1\n"),
        ("null\n", add("/a", 1), "a: 1\n"),
        ("{}\n", add("/a", 1), '{"a": 1}\n'),
        ("a:\n- x # mine\nb: 1\n", replace("/a", ["x", "z"]), "a:\n- x # mine\n- z\nb: 1\n"),
        ("a:\n  - x\n  - z\n", add("/a/1", {"k": 1}), "a:\n  - x\n  - k: 1\n  - z\n"),
        ("a:\n  - k: 1\n    l: 2\n", remove("/a/0/k"), "a:\n  - l: 2\n"),
        ("a:\n  - x # one\n  # two\n  - z\n", remove("/a/0"), "a:\n  # two\n  - z\n"),
        ("a:\n  b: 1\nc: 2\n", remove("/a/b"), "a: {}\nc: 2\n"),
        ("a: {b: 1, c: [x]}\n", add("/a/c/-", "p, q"), "a: {b: 1, c: [x, 'p, q']}\n"),
        ("a: {b: 1, c: {}}\n", add("/a/c/d", 2), "a: {b: 1, c: {d: 2}}\n"),
        ("a: {b: 1, c: 2}\n", remove("/a/c"), "a: {b: 1}\n"),
        ("a: |\n  text\n\nb: 1\n", replace("/a", "x"), "a: x\n\nb: 1\n"),
        ("a: |+\n  text\n\n", add("/b", 1), "a: |+\n  text\n\nb: 1\n"),
        ("\ufeffa:\r\n  b: 1\r\n", add("/a/c", [1]), "\ufeffa:\r\n  b: 1\r\n  c:\r\n    - 1\r\n"),
        ('{\n  "a": 1\n}\n', add("/b", {"c": "d"}), '{\n  "a": 1,\n  "b": {\n    "c": "d"\n  }\n}\n'),
        ('{"a":{"b":1}}', replace("/a/b", "x"), '{"a":{"b":"x"}}'),
        ("x: &x {k: 1}\na:\n  <<: *x\n", replace("/a/k", 2), "x: &x {k: 1}\na:\n  <<: *x\n  k: 2\n"),
        ("a/b: 1\n", replace("/a~1b", "two\nlines"), 'a/b: "two\\nlines"\n'),
    ],
)
def test_only_the_patched_part_changes(before, operation, after):
    assert patch_yaml_text(before.encode(), 0, [operation]).decode() == after


def test_empty_documents_are_not_counted():
    text = b"---\n# nothing\n---\na: 1\n---\na: 1 # this\n---\na: 1\n"
    assert patch_yaml_text(text, 1, [replace("/a", 2)]) == text.replace(b"1 #", b"2 #")


@pytest.mark.parametrize(
    ("text", "operation", "cause"),
    [
        (b"a: &x {k: 1}\nb: *x\n", replace("/a/k", 2), "anchor"),
        (b"a: &x {k: 1}\nb: *x\n", replace("/b/k", 2), "anchor"),
        (b"a: &x 1\nb: *x\n", replace("/a", 2), "anchor"),
        (b"a: &x {k: 1}\nb: {<<: *x}\n", remove("/b/k"), "anchor"),
        (b"a: 1\n", replace("/b", 2), "nothing at /b"),
        (b"a: 1\n", {"op": "test", "path": "/a", "value": 2}, "another value"),
        (b"a: [\n", add("/b", 2), "invalid YAML"),
        ("a: 1".encode("utf-16"), add("/b", 2), "not UTF-8"),
    ],
)
def test_an_unsafe_edit_is_refused_with_its_cause(text, operation, cause):
    with pytest.raises(InputError, match=cause):
        patch_yaml_text(text, 0, [operation])


def make_random_value(generator, depth):
    if depth == 0 or generator.random() < 0.25:
        return generator.choice(["x", "a: b", "#", "", 2, None, "-", "it's", "é"])
    if generator.random() < 0.4:
        return [make_random_value(generator, depth - 1) for _ in range(generator.randrange(4))]
    return {key: make_random_value(generator, depth - 1) for key in generator.sample("abcd", generator.randrange(4))}


@pytest.mark.parametrize(
    "dump",
    [
        yaml.safe_dump,
        lambda value: yaml.safe_dump(value, default_flow_style=None, indent=4),
        lambda value: yaml.safe_dump(value, default_flow_style=True, width=30),
        lambda value: yaml.safe_dump(value).replace("\n", " # note\r\n"),
        lambda value: json.dumps(value, indent=2),
    ],
)
def test_any_value_can_be_turned_into_any_other(dump):
    generator = random.Random(1)
    for _ in range(100):
        before = {key: make_random_value(generator, 3) for key in "ab"}
        after = {key: make_random_value(generator, 3) for key in "ab"}
        patched_text = patch_yaml_text(dump(before).encode(), 0, list(compute_patch(before, after)))
        assert yaml.safe_load(patched_text) == after


def test_a_diff_shows_no_neighbouring_line():
    edit = FileEdit("v.yaml", b"password: x\ncpu: 1\ntoken: y", b"password: x\ncpu: 2\ntoken: y")
    assert format_unified_diff(edit) == "--- v.yaml\n+++ v.yaml\n@@ -2 +2 @@\n-cpu: 1\n+cpu: 2\n"
