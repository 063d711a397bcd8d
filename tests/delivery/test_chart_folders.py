"""The folder of a pulled chart ends with its question, or with the process."""

import gc
import json
import os
import subprocess
import sys
import tempfile

import pytest

from tests.support.builders import node, workload
from unpend.commands.loading import Source, load
from unpend.commands.query import Query
from unpend.commands.why import why
from unpend.sources.config_files import ConfigFiles

CHART = "oci://localhost/web:1.0.0"
# Its chart ignores all values. It refuses any but the defaults, and a remembered error makes a cycle of references.
FAKE_HELM = """\
#!/bin/sh
case "$1" in
  version) echo v3.19.0 ;;
  pull)
    folder="${2#--destination=}/web"
    echo "$folder" > "$0.pulled"
    mkdir -p "$folder/templates"
    echo 'name: web' > "$folder/Chart.yaml"
    echo 'resources: {{ .Values.resources }}' > "$folder/templates/web.yaml" ;;
  template)
    [ "$(cat)" = '{}' ] || exit 1
    printf '%s\\n' --- '# Source: web/templates/web.yaml'
    cat "$0.json" ;;
esac
"""


@pytest.fixture
def temporary_folder(tmp_path, monkeypatch):
    folder = tmp_path / "temporary"
    folder.mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


@pytest.fixture
def cluster_file(tmp_path, monkeypatch, dump):
    """A dump with a release whose pod fits no node. The helm on PATH renders that release."""
    deployment, *dependents = workload("Deployment", "web", requests={"cpu": "1"})
    deployment["metadata"]["annotations"] = {"meta.helm.sh/release-name": "web"}
    helm = tmp_path / "helm"
    helm.write_text(FAKE_HELM)
    helm.chmod(0o755)
    (tmp_path / "helm.json").write_text(json.dumps(deployment))
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    return dump(node("a", allocatable={"cpu": "900m"}), deployment, *dependents)


def test_the_folder_goes_with_the_result_while_the_view_lives_on(cluster_file, temporary_folder):
    view = load(Source(dumps=(str(cluster_file),)))
    result = why(view, Query(config_files=ConfigFiles(chart=CHART)))
    assert result.pods[0].proposals[0].delivery.kind == "helm"
    assert len(list(temporary_folder.iterdir())) == 1
    del result
    gc.collect()
    assert list(temporary_folder.iterdir()) == []


def test_the_folder_goes_at_exit_without_the_garbage_collector(cluster_file, temporary_folder, tmp_path):
    command = [sys.executable, "-m", "unpend", "fix", "--from", cluster_file, "--chart", CHART]
    process = subprocess.run(command, capture_output=True, text=True, check=False)
    assert process.returncode == 1, process.stderr
    assert (tmp_path / "helm.pulled").read_text().startswith(str(temporary_folder))
    assert list(temporary_folder.iterdir()) == []
