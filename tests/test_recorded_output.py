"""Every command, in every format, prints what is recorded in tests/data/recorded.

Scripts depend on this output, so each changed line needs a reason. `make record` writes the files anew.
"""

import json
import os
import re
import shlex
import shutil
from importlib.resources import files
from pathlib import Path

import pytest

DATA = Path(__file__).parent / "data"
DEMO_CLUSTERS = Path(str(files("unpend") / "demo_clusters"))
CLUSTERS = sorted(path.stem for path in DEMO_CLUSTERS.glob("*.json"))
MESSAGES = {
    "scheduler": "0/4 nodes are available: 1 Insufficient cpu, 3 node(s) didn't match Pod's node affinity/selector.",
    "autoscaler": "pod didn't trigger scale-up: 1 max node group size reached",
    "kubelet": 'MountVolume.SetUp failed for volume "tls" : secret "web-tls" not found',
}
QUESTIONS = {
    **{f"why/{name}": f"why --from {name}.json" for name in CLUSTERS},
    **{f"fix/{name}": f"fix --from {name}.json" for name in CLUSTERS},
    "fix/with-pools": "fix --from hetzner-autoscaler.json --pools kube.tf",
    "coverage/eraser": "coverage --from eraser-collector.json",
    "coverage/trivy": "coverage --from trivy-collector.json",
    "pools/definitions": "pools --pools kube.tf",
    "pools/cluster": "pools --from trivy-collector.json",
    "check/cluster": "check -f shop.yaml --from trivy-collector.json",
    "check/definitions": "check -f shop.yaml --pools kube.tf",
    "whatif/drain": "whatif --drain worker-2 --from trivy-collector.json",
    "whatif/taint": "whatif --taint gpu=true:NoSchedule@worker-1 --from rollout-blocks-itself.json",
    "whatif/each": "whatif --each node --from rollout-blocks-itself.json",
    **{f"decode/{name}": shlex.join(["decode", message]) for name, message in MESSAGES.items()},
}
# YAML and HTML are long and repeat the others, so they are recorded for one question of each command.
IN_EVERY_FORMAT = {name.partition("/")[0]: name for name in reversed(QUESTIONS)}.values()


@pytest.fixture(autouse=True)
def _beside_the_inputs(tmp_path, monkeypatch):
    shutil.copytree(DEMO_CLUSTERS, tmp_path, dirs_exist_ok=True)
    shutil.copy(DATA / "manifests/shop.yaml", tmp_path)
    monkeypatch.chdir(tmp_path)


def assert_recorded(name, printed):
    recording = DATA / "recorded" / f"{name}.txt"
    if os.environ.get("UNPEND_RECORD"):
        recording.parent.mkdir(parents=True, exist_ok=True)
        recording.write_text(printed)
    assert printed == recording.read_text()


def without_page_assets(html):
    return re.sub(r"(?s)<(style|script)>.*?</\1>|sha256-[\w+/=]+", "", html) + "\n"


@pytest.mark.parametrize("name", QUESTIONS)
def test_a_question_gets_the_recorded_answer(unpend, name):
    formats = ["text", "json", "markdown"]
    if name in IN_EVERY_FORMAT:
        formats += ["yaml", "html"]
    transcript = ""
    for output_format in formats:
        command = f"{QUESTIONS[name]} -o {output_format}"
        ran = unpend(*shlex.split(command))
        printed = without_page_assets(ran.out) if output_format == "html" else ran.out
        transcript += f"$ unpend {command}\n{ran.err}{printed}[exit {ran.code}]\n\n"
    assert_recorded(name, transcript)


def test_a_snapshot_holds_the_recorded_objects(unpend):
    assert unpend("snapshot", "saved.json", "--from", "taint-hides-second-blocker.json").code == 0
    header, *objects = json.loads(Path("saved.json").read_text())["items"]
    del header["writtenAt"]
    assert_recorded("snapshot", "".join(json.dumps(saved) + "\n" for saved in (header, *objects)))


def test_the_help_is_as_recorded(unpend):
    commands = ["why", "fix", "coverage", "pools", "check", "whatif", "decode", "snapshot", "demo", "completion"]
    assert_recorded("help", "\n".join(unpend(command, "--help").out for command in commands))
