"""What Tab offers, in a real bash and through kubectl's protocol."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.fake_api import write_kubeconfig

_BIN = Path(sys.executable).parent
_PRESS_TAB = """source <(unpend completion bash)
compopt() { echo "$2"; }
COMP_WORDS=(unpend "$@"); COMP_CWORD=$#
_unpend_completion unpend; printf '%s\\n' "${COMPREPLY[@]}"
"""


def _run(*command):
    environment = os.environ | {"PATH": f"{_BIN}{os.pathsep}{os.environ['PATH']}"}
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=True).stdout.split()


@pytest.mark.parametrize(
    ("words", "offered"),
    [
        (["wh"], ["why", "whatif"]),
        (["-n", "shop", "f"], ["fix"]),
        (["why", "f"], []),
        (["--all"], ["--all-namespaces", "--all-nodes"]),
        (["whatif", "--each", ""], ["node", "zone"]),
        (["fix", "-o", "j"], ["json"]),
        (["--context", ""], ["test"]),
        (["check", "-f", ""], ["default"]),
        (["snapshot", ""], ["default"]),
    ],
    ids=str,
)
def test_bash_offers_the_words_that_may_follow(words, offered):
    """`default` is bash's own completion of file names."""
    write_kubeconfig(Path(os.environ["KUBECONFIG"]), {"server": "https://127.0.0.1:1"})
    assert _run("bash", "-c", _PRESS_TAB, "bash", *words) == offered


def test_kubectl_gets_the_words_and_whether_to_offer_files():
    assert _run("kubectl_complete-unpend", "cov") == ["coverage", ":4"]
    assert _run("kubectl_complete-unpend", "--from", "") == [":0"]
