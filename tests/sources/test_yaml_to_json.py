"""YAML means to us what it means to kubectl."""

import subprocess
import sys

import pytest

from unpend.errors import InputError
from unpend.sources.formats.content import read_input
from unpend.sources.formats.json_or_yaml import parse_documents


@pytest.fixture
def read(tmp_path, monkeypatch):
    """Parses the documents of a text, from a file named in.yaml."""
    monkeypatch.chdir(tmp_path)

    def parse(text):
        (tmp_path / "in.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return parse_documents(read_input("in.yaml"))

    return parse


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("y", True),
        ("N", False),
        ("off", False),
        ("yES", "yES"),
        ("'y'", "y"),
        ("~", None),
        ("", None),
        ("1e3", 1000),
        ("1.0", 1),
        (".5", 0.5),
        ("1e400", "1e400"),
        ("017", 15),
        ("0o17", 15),
        ("089", 89),
        ("-0x1f", -31),
        ("1_000", 1000),
        ("9" * 5000, "9" * 5000),
        ("100m", "100m"),
        ("12:30", "12:30"),
        ("2024-01-01", "2024-01-01"),
        ("2024-01-01T10:00:00Z", "2024-01-01T10:00:00Z"),
        ("=", "="),
        ("!!str 1", "1"),
        ("!!int '1'", 1),
        ("!!python/name:os.system x", "x"),
        ("{y: 1, 017: 2}", {"true": 1, "15": 2}),
        ("{a: 1, a: 2}", {"a": 2}),
        ("{a: 1, <<: {a: 2, b: 2}, b: 3}", {"a": 2, "b": 3}),
        ("{<<: [{a: 1}, {a: 2}]}", {"a": 1}),
        ("{'<<': 1}", {"<<": 1}),
        ("[&x {a: 1}, *x]", [{"a": 1}, {"a": 1}]),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_value_is_read_as_kubectl_reads_it(read, text, expected):
    assert repr(read(f"v: {text}\n")) == repr([{"v": expected}])


@pytest.mark.parametrize(
    ("text", "documents"),
    [
        ("", []),
        ("# nothing\n", []),
        ("---\n---\na: 1\n---\n# none\n---\nb: 2\n...\n", [{"a": 1}, {"b": 2}]),
        ('{"a": 1}{"b": 2}', [{"a": 1}, {"b": 2}]),
        ('{"a": 1}\n---\n{"b": 2}', [{"a": 1}, {"b": 2}]),
        ("{a: b,}", [{"a": "b"}]),
        ("a: 1\na: 2\n", [{"a": 2}]),
        ("kind: A\nx: 1\nkind: B\nx: 2\n", [{"kind": "A", "x": 1}, {"kind": "B", "x": 2}]),
        (
            "apiVersion: a\nkind: A\nallowedTopologies: []\napiVersion: b\n",
            [{"apiVersion": "a", "kind": "A"}, {"allowedTopologies": [], "apiVersion": "b"}],
        ),
        ("a: é\r\n".encode("utf-16"), [{"a": "é"}]),
    ],
)
def test_a_file_is_split_into_its_documents(read, text, documents):
    assert read(text) == documents


def make_alias_bomb():
    """Makes a short text in which each level holds ten aliases of the one before."""
    text = "a0: &a0 [lol]\n"
    for level in range(1, 13):
        aliases = f"*a{level - 1}, " * 10
        text += f"a{level}: &a{level} [{aliases}]\n"
    return text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: 1\n\tb: 2\n", "line 2, column 1: invalid YAML: found a tab"),
        ("token: s3cret: x\n", "line 1, column 14: invalid YAML: mapping values are not allowed"),
        ("token: *s3cret\n", "line 1, column 8: invalid YAML: this alias has no finished anchor"),
        ("a: &a [*a]\n", "no finished anchor"),
        ("a: .inf\n", "line 1, column 4: invalid YAML: .inf is not a number"),
        ("a: {{ .Values.a }}\n", "line 1, column 5: invalid YAML: a key must be text"),
        ("a: {<<: 1}\n", "<< takes a mapping"),
        (b"a: 1\nb: \xff\n", "line 2, column 4: not UTF-8"),
        ("a: " + "[" * 300, "nested more than 200 levels"),
        ("- " * 100_000, "nested more than 200 levels"),
        ("[" * 100_000, "nested more deeply than the limit"),
        (make_alias_bomb(), "aliases expand to more than 32 MiB"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_bad_yaml_is_refused_with_its_position_and_without_its_text(read, text, message):
    with pytest.raises(InputError, match=r"^in\.yaml: ") as raised:
        read(text)
    assert message in str(raised.value)
    assert "s3cret" not in str(raised.value)


def test_json_is_read_without_importing_the_yaml_library():
    script = """
import sys
from unpend.sources.dumps.dump_reader import read_dumps
read_dumps(["-"])
assert "yaml" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], input=b'{"kind": "List"}', check=True)
