"""A cluster is loaded once and asked many times."""

import dataclasses
import gc
import json
import weakref

import pytest

import unpend
from tests.support.builders import workload
from tests.support.paths import DEMO_CLUSTERS
from unpend.commands.check import CheckOptions, check
from unpend.commands.coverage import coverage
from unpend.commands.loading import Source, load
from unpend.commands.pools import pools
from unpend.commands.query import Query
from unpend.commands.whatif import whatif
from unpend.commands.whatif_flags import WhatIfOptions
from unpend.commands.why import why
from unpend.report.output import to_plain_values
from unpend.sources.config_files import ConfigFiles
from unpend.sources.manifests.check_input import read_input_files

TRIVY = DEMO_CLUSTERS / "trivy-collector.json"
SOURCES = {
    "dump": Source(dumps=(str(TRIVY),)),
    "dump with pools": Source(
        dumps=(str(DEMO_CLUSTERS / "hetzner-autoscaler.json"),), pool_files=(str(DEMO_CLUSTERS / "kube.tf"),)
    ),
    "pools alone": Source(pool_files=(str(DEMO_CLUSTERS / "kube.tf"),)),
}


@pytest.fixture
def check_deployment(tmp_path):
    """Checks a Deployment whose request, selector and toleration all depend on a number."""

    def ask(view, number):
        pod_spec = {
            "nodeSelector": {"kubernetes.io/hostname": f"worker-{number}"},
            "tolerations": [{"key": f"k{number}"}],
        }
        deployment = workload("Deployment", f"web-{number}", requests={"cpu": f"{number + 1}m"}, pod_spec=pod_spec)[0]
        path = tmp_path / "deployment.json"
        path.write_text(json.dumps(deployment))
        files = ConfigFiles(manifests=(str(path),))
        return check(view, Query(config_files=files), CheckOptions(read_input_files(files)))

    return ask


def ask_every_command(view, check_deployment):
    results = [
        why(view, Query()),
        why(view, Query(all_fixes=True)),
        coverage(view, Query()),
        pools(view, Query()),
        whatif(view, Query(), WhatIfOptions(each="node")),
        check_deployment(view, 1),
    ]
    return list(map(to_plain_values, results))


def count_objects_kept_by(root):
    """Follows references through data, and not into classes, functions or modules."""
    seen, unvisited = {id(root)}, [root]
    while unvisited:
        for referent in gc.get_referents(unvisited.pop()):
            if id(referent) not in seen and not callable(referent) and not isinstance(referent, type(gc)):
                seen.add(id(referent))
                unvisited.append(referent)
    return len(seen)


@pytest.mark.parametrize("source", SOURCES.values(), ids=SOURCES)
def test_a_view_gives_the_same_answers_twice(source, check_deployment):
    view = load(source)
    assert ask_every_command(view, check_deployment) == ask_every_command(view, check_deployment)


def test_a_hundred_different_questions_leave_a_view_as_the_first_did(check_deployment):
    view = load(SOURCES["dump"])
    ask_every_command(view, check_deployment)
    check_deployment(view, 0)
    size = count_objects_kept_by(view)
    for number in range(50):
        why(view, Query())
        check_deployment(view, number)
    assert count_objects_kept_by(view) == size


def test_what_a_question_works_out_ends_with_its_result():
    view = load(SOURCES["dump"])
    result = why(view, Query(all_fixes=True))
    cluster_with_cache = weakref.ref(result.view.cluster)
    del result
    gc.collect()
    assert cluster_with_cache() is None


def test_a_dropped_view_is_freed(check_deployment):
    view = load(SOURCES["dump"])
    ask_every_command(view, check_deployment)
    nodes = weakref.ref(view.cluster.nodes)
    del view
    gc.collect()
    assert nodes() is None


def test_the_python_api_keeps_nothing_between_calls():
    def count_objects_after(calls):
        for _ in range(calls):
            unpend.why(TRIVY)
        gc.collect()
        return len(gc.get_objects())

    settled = count_objects_after(2)
    # One call leaves thousands of objects if anything holds on to its cluster.
    assert count_objects_after(10) - settled < 200


def test_views_and_findings_are_frozen():
    result = why(load(SOURCES["dump"]), Query())
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.view.origin = None
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.pods[0].finding.verdict = "fits"
