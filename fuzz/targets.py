"""The fuzz targets. Each makes one input from a seeded generator, and raises if unpend mishandles it."""

import io
import json
import math
import re
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout
from decimal import Decimal
from fractions import Fraction
from pathlib import Path
from random import Random
from typing import NamedTuple

import yaml

from fuzz import pastes
from fuzz.clusters import DEMOS, build_small_clusters, load_demo_clusters
from fuzz.mutation import mutate_bytes, mutate_objects, with_hostile_text
from unpend.cli.main import run_cli
from unpend.cli.output import OUTPUT_FORMATS
from unpend.errors import InputError
from unpend.model import quantities, selectors

_FACTORS = {"n": Fraction(1, 10**9), "u": Fraction(1, 10**6), "m": Fraction(1, 1000), "": 1}
_FACTORS |= {unit: 1000**power for power, unit in enumerate("kMGTPE", 1)}
_FACTORS |= {f"{unit}i": 1024**power for power, unit in enumerate("KMGTPE", 1)}
_WORKLOAD_KINDS = ("Deployment", "DaemonSet", "StatefulSet", "Job")
_CONTROL_CHARACTERS = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e]")


class Target(NamedTuple):
    """A fuzz function, which gets a folder for its files, and how many inputs it makes in each round."""

    run: Callable[[Random, Path], None]
    inputs_per_round: float


def fuzz_quantity(random: Random, _folder: Path) -> None:
    """A quantity is refused, or read as exact arithmetic reads it."""
    samples = [b"100m", b"1.5Gi", b"1e3", b"+.5", b"-12E-2", b"129M", b"7n", b"8Ei"]
    text = mutate_bytes(random, samples).decode(errors="replace")
    try:
        thousandths = quantities.parse_quantity(text)
    except ValueError:
        return
    number, unit = re.fullmatch(r"(.*?)([a-zA-Z]*)", text.strip()).groups()
    exact = Fraction(Decimal(number)) * _FACTORS[unit] * 1000
    assert abs(thousandths) == min(math.ceil(abs(exact)), (2**63 - 1) * 1000)
    assert (thousandths < 0) == (exact < 0)


def fuzz_selector(random: Random, _folder: Path) -> None:
    """A selector is refused, or gives requirements that come from its text and can be matched."""
    samples = [b"app=web,tier in (a, b),!legacy", b"a.b/c!=d", b"x notin (y)", b"n>3", b"k==v,k"]
    text = mutate_bytes(random, samples).decode(errors="replace")
    try:
        requirements = selectors.parse_selector(text)
    except InputError:
        return
    assert all(requirement.key in text for requirement in requirements)
    assert bool(requirements) == bool(text.strip())
    if requirements:
        assert selectors.parse_selector(f"{text},{text}") == requirements + requirements
        labels = {requirement.key: random.choice(("", "7", "web")) for requirement in requirements}
        selectors.labels_match(requirements, labels)


def fuzz_message(random: Random, folder: Path) -> None:
    events = [manifest for objects in load_demo_clusters() for manifest in objects if manifest["kind"] == "Event"]
    samples = [event["message"].encode() for event in events]
    paste = b"\n".join(mutate_bytes(random, samples) for _ in range(3))
    _check_command("decode", _write(folder / "paste", paste), "-o", random.choice(OUTPUT_FORMATS))


def fuzz_paste(random: Random, folder: Path) -> None:
    """Damages what kubectl prints, and wraps, quotes or retypes it as people do."""
    pods = [manifest for manifest in random.choice(load_demo_clusters()) if manifest["kind"] == "Pod"]
    manifest = mutate_objects(random, [random.choice(pods) | {"status": pastes.POD_STATUS}])[0]
    samples = [*pastes.KUBECTL_OUTPUTS, yaml.safe_dump(manifest), json.dumps(manifest, indent=2), json.dumps(manifest)]
    encoded = [random.choice(pastes.FORMS)(sample).encode() for sample in samples]
    paste = b"\n".join(mutate_bytes(random, encoded) for _ in range(random.randint(1, 3)))
    _check_command("decode", _write(folder / "paste", paste), "-o", random.choice(OUTPUT_FORMATS))


def fuzz_post(random: Random, folder: Path) -> None:
    post = mutate_bytes(random, [b"It hangs (again):\n```\n" + (DEMOS / "kube.tf").read_bytes() + b"```\nWhy?"])
    _check_command("decode", _write(folder / "post.md", post), "-o", random.choice(OUTPUT_FORMATS))


def fuzz_dump_text(random: Random, folder: Path) -> None:
    objects = random.sample(random.choice(load_demo_clusters()), 3)
    samples = [json.dumps({"kind": "List", "items": objects}).encode(), yaml.safe_dump_all(objects).encode()]
    _check_command("--from", _write(folder / "dump", mutate_bytes(random, samples)))


def fuzz_flags(random: Random, _folder: Path) -> None:
    flag, sample = random.choice(
        [
            ("--taint", b"a=b:NoExecute@kubernetes.io/os=linux"),
            ("--add", b"workers=2"),
            ("--drain", b"worker-2"),
            ("--ignore", b"*@a=b"),
            ("--kube-version", b"v1.33.4"),
        ]
    )
    value = mutate_bytes(random, [sample]).replace(b"\0", b"").decode(errors="surrogateescape")
    _check_command("whatif", "--remove", "worker-1", f"{flag}={value}", "--from", DEMOS / "trivy-collector.json")


def fuzz_terraform(random: Random, folder: Path) -> None:
    source = mutate_bytes(random, [(DEMOS / "kube.tf").read_bytes()])
    _check_command("pools", "--pools", _write(folder / "kube.tf", source))


def fuzz_cluster(random: Random, folder: Path) -> None:
    _check_damaged_cluster(random, folder, random.choice(load_demo_clusters()))


def fuzz_small_cluster(random: Random, folder: Path) -> None:
    _check_damaged_cluster(random, folder, random.choice(build_small_clusters()))


def _check_damaged_cluster(random: Random, folder: Path, objects: list[dict]) -> None:
    """Sends odd but well-formed objects through every command and format."""
    text = json.dumps(mutate_objects(random, objects))
    if random.random() < 0.5:
        text = with_hostile_text(random, text)
    dump = _write(folder / "dump.json", text.encode())
    workloads = [manifest for manifest in objects if manifest["kind"] in _WORKLOAD_KINDS]
    workloads = mutate_objects(random, workloads or objects)
    commands = [
        ["fix"],
        random.choice([["why"], ["coverage"], ["pools"], ["whatif", "--each", "node"]]),
        ["check", "-f", _write(folder / "input.json", json.dumps(workloads).encode())],
    ]
    for command in commands:
        _check_command(*command, "--from", dump, "-o", random.choice(OUTPUT_FORMATS))
    _check_command("snapshot", folder / "snapshot.json", "--from", dump)


# The counts are such that no target takes much longer than another.
TARGETS = {
    "quantity": Target(fuzz_quantity, 100),
    "selector": Target(fuzz_selector, 100),
    "message": Target(fuzz_message, 4),
    "paste": Target(fuzz_paste, 4),
    "post": Target(fuzz_post, 0.2),
    "dump_text": Target(fuzz_dump_text, 2),
    "flags": Target(fuzz_flags, 1),
    "terraform": Target(fuzz_terraform, 0.2),
    "cluster": Target(fuzz_cluster, 0.5),
    "small_cluster": Target(fuzz_small_cluster, 1),
}


def _check_command(*arguments) -> None:
    """Runs unpend. Any answer or error message will do, if it has no characters that could drive a terminal."""
    stdout, stderr = (io.TextIOWrapper(io.BytesIO(), "utf-8", "backslashreplace") for _ in range(2))
    with redirect_stdout(stdout), redirect_stderr(stderr):
        code = run_cli(list(map(str, arguments)))
    output, errors = (stream.detach().getvalue().decode() for stream in (stdout, stderr))
    assert code in (0, 1, 2)
    assert code != 2 or "error: " in errors
    assert not _CONTROL_CHARACTERS.search(output + errors)


def _write(path: Path, data: bytes) -> Path:
    path.write_bytes(data)
    return path
