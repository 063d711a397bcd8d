"""Each target makes one input from its dice, and raises if unpend mishandles it."""

import io
import json
import math
import re
from contextlib import redirect_stderr, redirect_stdout
from decimal import Decimal
from fractions import Fraction
from functools import cache
from importlib.resources import files
from pathlib import Path
from random import Random

import yaml

from fuzz import mutation
from unpend.cli.main import run_cli
from unpend.cli.output import OUTPUT_FORMATS
from unpend.errors import InputError
from unpend.model import quantities, selectors

_DEMOS = Path(str(files("unpend") / "demo_clusters"))
_FACTORS = {"n": Fraction(1, 10**9), "u": Fraction(1, 10**6), "m": Fraction(1, 1000), "": 1}
_FACTORS |= {unit: 1000**power for power, unit in enumerate("kMGTPE", 1)}
_FACTORS |= {f"{unit}i": 1024**power for power, unit in enumerate("KMGTPE", 1)}
_WORKLOADS = ("Deployment", "DaemonSet", "StatefulSet", "Job")


@cache
def _clusters():
    return [json.loads(path.read_text())["items"] for path in sorted(_DEMOS.glob("*.json"))]


def _command(*arguments) -> None:
    """Any answer will do, and any refusal of one line, if it cannot drive a terminal."""
    out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8", "backslashreplace") for _ in range(2))
    with redirect_stdout(out), redirect_stderr(err):
        code = run_cli(list(map(str, arguments)))
    printed, complaints = (one.detach().getvalue().decode() for one in (out, err))
    assert code in (0, 1, 2)
    assert code != 2 or "error: " in complaints
    assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e]", printed + complaints)


def _file(folder: Path, name: str, data: bytes | str) -> Path:
    (folder / name).write_bytes(data if isinstance(data, bytes) else data.encode())
    return folder / name


def quantity(random: Random, _folder: Path) -> None:
    seeds = [b"100m", b"1.5Gi", b"1e3", b"+.5", b"-12E-2", b"129M", b"7n", b"8Ei"]
    text = mutation.of_bytes(random, seeds).decode(errors="replace")
    try:
        read = quantities.parse_quantity(text)
    except ValueError:
        return
    number, unit = re.fullmatch(r"(.*?)([a-zA-Z]*)", text.strip()).groups()
    exact = Fraction(Decimal(number)) * _FACTORS[unit] * 1000
    assert abs(read) == min(math.ceil(abs(exact)), (2**63 - 1) * 1000)
    assert (read < 0) == (exact < 0)


def selector(random: Random, _folder: Path) -> None:
    seeds = [b"app=web,tier in (a, b),!legacy", b"a.b/c!=d", b"x notin (y)", b"n>3", b"k==v,k"]
    text = mutation.of_bytes(random, seeds).decode(errors="replace")
    try:
        read = selectors.parse_selector(text)
    except InputError:
        return
    assert all(one.key in text for one in read)
    assert bool(read) == bool(text.strip())
    if read:
        assert selectors.parse_selector(f"{text},{text}") == read + read
        selectors.labels_match(read, {one.key: random.choice(("", "7", "web")) for one in read})


def message(random: Random, folder: Path) -> None:
    seeds = [one["message"].encode() for objects in _clusters() for one in objects if one["kind"] == "Event"]
    paste = b"\n".join(mutation.of_bytes(random, seeds) for _ in range(3))
    _command("decode", _file(folder, "paste", paste), "-o", random.choice(OUTPUT_FORMATS))


def dump_text(random: Random, folder: Path) -> None:
    objects = random.sample(random.choice(_clusters()), 3)
    seeds = [json.dumps({"kind": "List", "items": objects}).encode(), yaml.safe_dump_all(objects).encode()]
    _command("--from", _file(folder, "dump", mutation.of_bytes(random, seeds)))


def flags(random: Random, _folder: Path) -> None:
    flag, value = random.choice(
        [
            ("--taint", b"a=b:NoExecute@kubernetes.io/os=linux"),
            ("--add", b"workers=2"),
            ("--drain", b"worker-2"),
            ("--ignore", b"*@a=b"),
            ("--kube-version", b"v1.33.4"),
        ]
    )
    written = mutation.of_bytes(random, [value]).replace(b"\0", b"").decode(errors="surrogateescape")
    _command("whatif", "--remove", "worker-1", f"{flag}={written}", "--from", _DEMOS / "trivy-collector.json")


def terraform(random: Random, folder: Path) -> None:
    _command(
        "pools", "--pools", _file(folder, "kube.tf", mutation.of_bytes(random, [(_DEMOS / "kube.tf").read_bytes()]))
    )


def cluster(random: Random, folder: Path) -> None:
    """Odd but well-formed objects, through every command and format."""
    whole = random.choice(_clusters())
    objects = mutation.of_objects(random, whole)
    text = mutation.with_hostile_text(random, json.dumps(objects)) if random.random() < 0.5 else json.dumps(objects)
    source = "--from", _file(folder, "dump.json", text)
    workloads = mutation.of_objects(random, [one for one in whole if one["kind"] in _WORKLOADS])
    for question in (
        ["fix"],
        random.choice([["why"], ["coverage"], ["pools"], ["whatif", "--each", "node"]]),
        ["check", "-f", _file(folder, "input.json", json.dumps(workloads))],
    ):
        _command(*question, *source, "-o", random.choice(OUTPUT_FORMATS))
    _command("snapshot", folder / "snapshot.json", *source)


# With the share of the rounds that each gets, so that none takes much longer than another.
TARGETS = {quantity: 100, selector: 100, message: 4, dump_text: 2, flags: 1, terraform: 0.2, cluster: 0.5}
