"""What a shell does with a printed upgrade. `helm` is a script that records its arguments and its input."""

import json
import subprocess

import pytest

from unpend.delivery.helm.command_lines import HelmUpgrade, format_upgrade
from unpend.delivery.helm.verification import shows_secret
from unpend.model.connection_flags import ConnectionFlags
from unpend.sources.helm.large_numbers import quote_numbers
from unpend.sources.helm.releases import HelmRelease
from unpend.sources.helm.values import ValuesOverlay

UPGRADE = HelmUpgrade(HelmRelease("web", "shop"), "ours/web", "1.2.3", ValuesOverlay({"cpu": "50m"}), {})
RECORDING_HELM = """#!/bin/sh
echo "$*" >> calls
if [ "$1" = get ]; then printf %s "$STORED"; exit "$GET_CODE"; fi
cat > input
case "$*" in *--dry-run*) exit "$DRY_RUN_CODE";; esac
"""


@pytest.fixture
def paste(tmp_path):
    (tmp_path / "helm").write_text(RECORDING_HELM)
    (tmp_path / "helm").chmod(0o700)
    (tmp_path / "calls").touch()

    def run(upgrade, connection=None, stored="null", get_code=0, dry_run_code=0):
        command = format_upgrade(upgrade, connection or ConnectionFlags())
        environment = {"PATH": f"{tmp_path}:/usr/bin:/bin", "STORED": stored, "GET_CODE": str(get_code)}
        environment["DRY_RUN_CODE"] = str(dry_run_code)
        subprocess.run(["sh", "-c", command], cwd=tmp_path, env=environment, stdin=subprocess.DEVNULL, check=False)
        return (tmp_path / "calls").read_text().splitlines()

    return run


def test_both_sides_of_the_pipe_reach_the_same_cluster(paste, tmp_path):
    stored = r'{"password":"100% \n $HOME `id`"}'
    flags = "--kubeconfig my config --kube-context prod --kube-as-user alice -n shop"
    assert paste(UPGRADE, ConnectionFlags("my config", "prod", "alice"), stored) == [
        f"get values web {flags} -o json",
        f'upgrade web ours/web {flags} --version 1.2.3 --reset-values -f - --set-json cpu="50m"',
    ]
    assert (tmp_path / "input").read_text() == stored


@pytest.mark.parametrize(
    ("upgrade", "get_code"), [(UPGRADE, 1), (UPGRADE._replace(chart=None), 0), (UPGRADE._replace(version=""), 0)]
)
def test_nothing_is_upgraded_without_the_values_the_chart_and_its_version(paste, upgrade, get_code):
    assert [call.split()[0] for call in paste(upgrade, get_code=get_code)] == ["get"]


@pytest.mark.parametrize(
    ("chart", "dry_run_code", "calls"),
    [("./web", 0, ["get", "upgrade", "deleted", "upgrade"]), ("./web", 1, ["get", "upgrade"]), (None, 0, ["get"])],
)
def test_nothing_is_deleted_for_an_upgrade_that_helm_refuses(paste, chart, dry_run_code, calls):
    upgrade = UPGRADE._replace(chart=chart, preparations=["echo deleted >> calls"])
    assert [call.split()[0] for call in paste(upgrade, dry_run_code=dry_run_code)] == calls


def test_the_shell_quotes_the_same_numbers_as_the_rendering_did(paste, tmp_path):
    stored = r'{"a":{"tag":20240101},"pin":1234567,"tag":7,"uid":1000680000,"text":"{\"tag\":20240101}"}'
    paste(UPGRADE._replace(quoted_keys=["tag", "pin"]), stored=stored)
    expected = json.loads(stored) | {"a": {"tag": "20240101"}, "pin": "1234567"}
    assert json.loads((tmp_path / "input").read_text()) == expected
    assert quote_numbers(json.loads(stored), ["tag", "pin"]) == expected


def test_a_key_is_deleted_by_setting_its_mapping_again(paste):
    overlay = ValuesOverlay({"site": {"pool": None}}, deleted_keys=(("site", "pool"),))
    upgrade = UPGRADE._replace(overlay=overlay, user_values={"site": {"pool": "a", "zone": "b"}})
    assert paste(upgrade)[1].endswith('--set-json site={"zone":"b"}')


def test_a_list_that_repeats_a_password_is_not_printed():
    variables = [{"name": "LOG_LEVEL", "value": "warn"}, {"name": "DB_PASSWORD", "value": "hunter2"}]
    rendering = {"web": {"spec": {"containers": [{"name": "app", "env": variables}]}}}
    assert shows_secret({"extraVars": variables}, rendering, ["web"])
    assert not shows_secret({"logLevel": "warn"}, rendering, ["web"])
