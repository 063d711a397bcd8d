"""Finding and reading messages in surrounding text."""
# ruff: noqa: E501 - one wording to a line

import json
import random
import sys
from collections import Counter

import pytest
import yaml

from tests.scheduling.test_verdicts import CASES
from tests.support import builders
from tests.support.pasting import FORMS, boxed, described
from unpend.cluster.cluster import Cluster
from unpend.messages import parsing
from unpend.messages.paste import line_search, pasted_messages
from unpend.model.kube_versions import NEWEST_VERSION, OLDEST_VERSION, KubeVersion
from unpend.model.objects.nodes import Toleration
from unpend.scheduling.schedule_result import ScheduleResult
from unpend.scheduling.scheduler_message import build_scheduler_message
from unpend.scheduling.scheduler_profiles import KubeSchedulerConfiguration, build_scheduler_profiles
from unpend.sources.dumps.dump_reader import read_dumps

LONG = (
    "0/27 nodes are available: 11 Insufficient vendor.example/fpga, 12 node(s) didn't match Pod's node "
    "affinity/selector, 4 node(s) had untolerated taint {team.example/batch: nightly}. preemption: 0/27 nodes are "
    "available: 11 No preemption victims found for incoming pod, 16 Preemption is not helpful for scheduling."
)
LONG_COUNTS = {"insufficient:vendor.example/fpga": 11, "node-affinity": 12, "taint": 4}
SCHEDULER, AUTOSCALER = "scheduler", "cluster-autoscaler"


def only(text):
    found = pasted_messages.parse_paste(text)
    assert len(found) == 1, text
    return found[0].message


def said(message):
    return [(reason.code, reason.count) for reason in message.reasons]


@pytest.mark.parametrize("form", FORMS)
def test_a_message_reads_the_same_in_every_form(form):
    assert only(FORMS[form](LONG)) == parsing.parse_message(LONG)


@pytest.mark.parametrize("width", range(40, 200))
def test_a_box_may_break_a_message_anywhere(width):
    message = only(boxed(LONG, width))
    assert (message.total_nodes, message.counts_by_code, message.cut_off) == (27, LONG_COUNTS, False)
    assert message.reasons[2].facts == {"key": "team.example/batch", "value": "nightly"}


@pytest.mark.parametrize("width", range(60, 200, 3))
def test_so_may_a_terminal(width):
    message = only("\n".join(LONG[at : at + width] for at in range(0, len(LONG), width)))
    assert (message.total_nodes, message.counts_by_code) == (27, LONG_COUNTS)


@pytest.mark.parametrize("form", ["describe", "YAML", "JSON", "JSON in JSON", "Markdown"])
@pytest.mark.parametrize(
    ("text", "source", "reasons"),
    [
        ("No nodes are available that match all of the predicates: HostName (4), NodeNotReady (1).", SCHEDULER, [("node-name", 4), ("not-ready", 1)]),
        ("fit failure summary on nodes : MaxVolumeCount (2), Insufficient cpu (7)", SCHEDULER, [("volume-limit", 2), ("insufficient:cpu", 7)]),
        ("fit failure on node (a): PodFitsHostPorts fit failure on node (b): PodFitsHostPorts", SCHEDULER, [("host-port", 2)]),
        ("0/6 nodes are available: 2 NodeUnschedulable, 4 node(s) had disk pressure.", SCHEDULER, [("cordoned", 2), ("node-pressure", 4)]),
        ("0/x nodes are available: x Insufficient memory, x Too many pods.", SCHEDULER, [("insufficient:memory", None), ("insufficient:pods", None)]),
        ("0/4 nodes are unavailable: 4 plugin NodePorts predicates failed node(s) didn't have free ports.", SCHEDULER, [("host-port", 4)]),
        ("0/4 nodes are available: 1 too warm. Try later, 3 Insufficient cpu.", SCHEDULER, [("other", 1), ("insufficient:cpu", 3)]),
        ("5 Too many pods, 2 node(s) were unschedulable", SCHEDULER, [("insufficient:pods", 5), ("cordoned", 2)]),
        ('persistentvolumeclaim "scratch" not found', SCHEDULER, [("volume-claim-missing", None)]),
        ("pod has unbound immediate PersistentVolumeClaims (repeated 9 times)", SCHEDULER, [("volume-unbound-immediate", None)]),
        ('running PreBind plugin "VolumeBinding": binding volumes: context deadline exceeded', SCHEDULER, [("volume-provisioning", None)]),
        ("Scheduling is blocked due to non-empty scheduling gates", SCHEDULER, [("gate", None)]),
        ("3/4 tasks in gang unschedulable: pod group is not ready", SCHEDULER, [("other", None)]),
        ("pod didn't trigger scale-up: 2 max cluster cpu, memory limit reached, 1 not ready for scale-up", AUTOSCALER, [("max-size", 2), ("other", 1)]),
        ('pod didn\'t trigger scale-up: 1 exceeded quota: "cluster-wide", resources: cpu', AUTOSCALER, [("max-size", 1)]),
        ("Pod didn't trigger scale-up: max total nodes in cluster reached", AUTOSCALER, [("max-size", None)]),
        ("pod didn't trigger scale-up:", AUTOSCALER, []),
        ("Pod a can't be scheduled on g, predicate checking error: Insufficient cpu, Insufficient memory; predicateName=X", AUTOSCALER, [("insufficient:cpu", None), ("insufficient:memory", None)]),
        ("Pod a can't be scheduled on g, predicate failed: X predicate mismatch, reason: Too many pods", AUTOSCALER, [("insufficient:pods", None)]),
        ("Skipping node group spot-b - max size reached", AUTOSCALER, [("max-size", None)]),
        ("Scale-up failed for group spot-b: out of stock", AUTOSCALER, [("backoff", None)]),
        ('Failed to schedule pod, incompatible with nodepool "a", daemonset overhead={"cpu":"1"}, did not tolerate k=v:NoSchedule; no instance type has enough resources', "karpenter", [("taint", None), ("no-instance-type", None)]),
        ("node limits have been exhausted for nodepool", "karpenter", [("max-size", None)]),
        ("Pod was rejected: Node didn't have enough resource: memory, requested: 5, used: 8, capacity: 9", "kubelet", [("insufficient:memory", None)]),
        ("Pod Predicate PodFitsHostPorts failed", "kubelet", [("host-port", None)]),
        ("Failed to admit pod as the `kubernetes.io/os` label doesn't match node label", "kubelet", [("other", None)]),
        ("web-1   0/2   OutOfpods   0   3s", "kubelet", [("insufficient:pods", None)]),
        ("Taint manager: deleting due to NoExecute taint", "controller", [("taint", None)]),
        ('Error creating: pods "a-" is forbidden: exceeded quota: q, requested: pods=1, used: pods=4, limited: pods=4', "controller", [("quota", None)]),
        ('Error creating: admission webhook "w.example" denied the request: no', "controller", [("admission", None)]),
    ],
)  # fmt: skip
def test_each_wording_is_found(text, source, reasons, form):
    message = only(FORMS[form](text))
    assert (message.source, said(message), message.cut_off) == (source, reasons, False)


@pytest.mark.parametrize(
    "rest",
    [", 5 node(s) didn't ma", ", 5 Insufficient mem", ", 5", ",", " ...", ", 5 too ho…", ", 5 node(s) had taint {a"],
)
def test_a_message_that_stops_short_is_cut_off(rest):
    message = only("0/9 nodes are available: 4 Insufficient cpu" + rest)
    assert (message.counts_by_code, message.cut_off) == ({"insufficient:cpu": 4}, True)


def test_the_preemption_part_is_never_taken_for_the_reasons():
    message = only("preemption: 0/3 nodes are available: 3 Insufficient cpu.")
    assert (message.reasons, message.cut_off) == ([], True)


def test_a_schedulers_event_of_no_known_form_is_kept():
    assert [(one.code, one.detail) for one in only(described("the moon is full")).reasons] == [
        ("other", "the moon is full")
    ]


@pytest.mark.parametrize(
    "text",
    [
        "There is insufficient memory for the JVM",
        'pods "a" is forbidden: User "b" cannot get',
        "3/3 nodes are available",
        "",
    ],
)
def test_lookalikes_are_no_messages(text):
    assert pasted_messages.parse_paste(text) == []


def test_prose_around_a_message_is_not_part_of_it():
    report = "# Insufficient cpu\n0/2 nodes are available: 2 Insufficient cpu\nI have 2 nodes, 1 master.\n"
    assert [one.detail for one in only(report).reasons] == ["Insufficient cpu"]


def test_karpenters_json_log_gives_each_error_once():
    errors = ["did not tolerate taint (taint=a:NoSchedule)", "no instance type met all requirements"]
    entry = {
        "message": "could not schedule pod",
        "error": "; ".join(errors),
        "errorCauses": [{"error": e} for e in errors],
    }
    assert [one.detail for one in only(json.dumps(entry)).reasons] == errors


def test_repeats_are_folded_whatever_the_order_of_reasons_or_the_pod():
    rows = [
        "shop  1m  Normal  X  pod/a  pod didn't trigger scale-up: 1 Too many pods, 2 max node group size reached",
        "shop  2m  Normal  X  pod/b  pod didn't trigger scale-up: 2 max node group size reached, 1 Too many pods",
    ]
    [sighting] = pasted_messages.parse_paste("\n".join(rows))
    assert (sighting.repeats, [pod.full_name for pod in sighting.last_line_by_pod]) == (2, ["shop/a", "shop/b"])


def test_messages_on_one_line_keep_their_own_pods():
    events = [
        {"involvedObject": {"kind": "Pod", "name": name, "namespace": "shop"}, "message": f"{count} Too many pods"}
        for count, name in ((1, "a"), (2, "b"))
    ]
    found = pasted_messages.parse_paste(json.dumps(events, separators=(",", ":")))
    assert [(one.message.reasons[0].count, next(iter(one.last_line_by_pod)).name) for one in found] == [
        (1, "a"),
        (2, "b"),
    ]


@pytest.mark.parametrize("write", [yaml.safe_dump, json.dumps, lambda pod: json.dumps(pod, indent=4, sort_keys=True)])
def test_a_pods_manifest_shows_its_spec(write):
    tolerations = [{"key": "a", "operator": "Exists"}, {"key": "b", "value": "c", "effect": "NoSchedule"}]
    pod = builders.pod(
        "web", {"cpu": "1500m"}, status=builders.told(LONG), nodeSelector={"pool": "x"}, tolerations=tolerations
    )
    [subject] = pasted_messages.parse_paste(write(pod))[0].last_line_by_pod
    assert (subject.full_name, subject.effective_request("cpu"), subject.node_selector) == (
        "shop/web",
        1500,
        {"pool": "x"},
    )
    assert subject.tolerations == [Toleration("a", "Exists"), Toleration("b", "", "c", "NoSchedule")]


def counts_behind(judgement):
    total, filtering = len(judgement.cluster.nodes), judgement.filter_runner
    if filtering.rejections:
        return {filtering.rejections[0].blocker.code: total}
    counts = Counter()
    for failure in judgement.filter_result.list_reported_failures(filtering.candidate_nodes):
        counts[failure.blocker.code] += failure.nodes.bit_count()
    if judgement.kube_version.counts_prefiltered_nodes:
        counts["node-affinity"] += total - filtering.candidate_nodes.bit_count()
    return dict(+counts)


@pytest.mark.parametrize(
    "release",
    [*(KubeVersion(minor, 0) for minor in range(OLDEST_VERSION.minor, NEWEST_VERSION.minor + 1)), KubeVersion(34, 3)],
    ids=str,
)
def test_what_the_engine_writes_decodes_to_the_counts_behind_it(release, dump):
    dice, codes = random.Random(str(release)), set()
    for case in CASES:
        items = [item for item in case["cluster"]["items"] if item["kind"] != "Node" or dice.random() < 0.8]
        cluster = Cluster(read_dumps([str(dump(*items))]), release)
        for pod in (pod for pod in cluster.pods if pod.full_name in case["expected"] and cluster.nodes):
            judgement = ScheduleResult(
                pod, cluster, build_scheduler_profiles(KubeSchedulerConfiguration())["default-scheduler"]
            )
            if text := build_scheduler_message(judgement):
                paste = FORMS[dice.choice(list(FORMS))](text)
                message = only(paste)
                assert (message.total_nodes, message.counts_by_code) == (
                    len(cluster.nodes),
                    counts_behind(judgement),
                ), paste
                assert not message.cut_off, paste
                codes.update(message.counts_by_code)
    assert len(codes) > 15


def work(text):
    """Calls made, and characters handed to the reader."""
    done = 0

    def count(frame, event, _):
        nonlocal done
        done += 1 + (
            len(frame.f_locals["text"]) if event == "call" and frame.f_code is parsing.parse_message.__code__ else 0
        )

    line_search._read.cache_clear()  # noqa: SLF001
    sys.setprofile(count)
    try:
        pasted_messages.parse_paste(text)
    finally:
        sys.setprofile(None)
    return done


@pytest.mark.parametrize(
    "piece",
    [
        'I0102 pod="shop/p{n}" err="0/{n} nodes are available: {n} Too many pods."\n',
        "0/{n} nodes are available: ",
        "{n} Insufficient cpu, ",
        "│ {n} node(s) had taint {{ │\n",
        '"no instance type has {n}",',
        "message: {n}\n  deeper\n",
    ],
)
def test_work_grows_in_line_with_the_input(piece):
    small, large = ("".join(piece.format(n=n) for n in range(10_000, 10_000 + size)) for size in (1000, 4000))
    assert work(large) < 4.4 * work(small)
