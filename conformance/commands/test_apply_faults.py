"""`--apply` through a proxy that fails or interrupts its requests, and against what the real server warns of."""

import itertools
import json
import signal
import threading
from collections.abc import Callable
from typing import NamedTuple

import pytest

from conformance.builders.workloads import make_job_of
from conformance.commands.apply_sandbox import TEMPLATE, open_sandbox, read_uid, start_plane
from conformance.commands.internals import ConnectionFlags, build_commands, make_change, skip_retry_pauses
from conformance.control_plane.api import ApiError
from conformance.control_plane.processes import wait_for
from conformance.control_plane.proxy import Answer, Proxy
from conformance.objects import is_terminating, make, name_of
from conformance.shell import UNPEND

ENFORCE, WARN = "pod-security.kubernetes.io/enforce", "pod-security.kubernetes.io/warn"
CLAIM = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}, "storageClassName": "gone"}
TOLERATION = {"key": "reserved", "operator": "Exists"}


@pytest.fixture(scope="module")
def plane():
    with start_plane() as plane:
        plane.kubectl("create", "clusterrole", "editor", "--verb=get,list,patch,delete", "--resource=*.*")
        plane.kubectl("create", "clusterrolebinding", "editor", "--clusterrole=editor", "--user=alice")
        yield plane


@pytest.fixture
def sandbox(plane, request, monkeypatch, capsys):
    return open_sandbox(plane, request, monkeypatch, capsys)


@pytest.fixture
def proxy(plane):
    with Proxy(plane) as proxy:
        yield proxy


def find(sandbox, manifest):
    try:
        return sandbox.api.get(manifest)
    except ApiError as error:
        if error.status != 404:
            raise
        return None


class Scenario(NamedTuple):
    """A stored object, a fix for it, and a test of whether the object of that name is as the fix should leave it."""

    original: dict
    changes: list
    is_fixed: Callable[[dict | None], bool]


def patch_deployment(sandbox, name):
    """An append that is made twice, or a removal that finds nothing, would show."""
    web = sandbox.add_workload("Deployment", name, sandbox.make_pod_spec(misspelt=True, tolerations=[{"key": "a"}]))
    patch = [
        {"op": "add", "path": f"{TEMPLATE}/spec/tolerations/-", "value": TOLERATION},
        {"op": "remove", "path": f"{TEMPLATE}/spec/nodeSelector"},
    ]

    def is_fixed(live):
        spec = live["spec"]["template"]["spec"]
        return (spec["tolerations"], spec.get("nodeSelector")) == ([{"key": "a"}, TOLERATION], None)

    return Scenario(web, [make_change("patch", web, patch)], is_fixed)


def recreate_job(sandbox, name):
    job = sandbox.add_workload("Job", name, sandbox.make_pod_spec("1m", misspelt=True))
    fixed = job["spec"]["template"]["spec"] | {"nodeSelector": {"sandbox": sandbox.name}}
    change = make_change("recreate", job, sandbox.make_selector_patch())
    return Scenario(job, [change], lambda live: live["spec"]["template"]["spec"] == fixed)


def recreate_pod(sandbox, name):
    pod = sandbox.add("Pod", name, **sandbox.make_pod_spec("1m", misspelt=True))
    change = make_change("recreate", pod, sandbox.make_selector_patch(""))
    return Scenario(pod, [change], lambda live: live["spec"]["nodeSelector"] == {"sandbox": sandbox.name})


def recreate_stateful_set(sandbox, name):
    claims = [{"metadata": {"name": "data"}, "spec": CLAIM}]
    db = sandbox.add_workload("StatefulSet", name, sandbox.make_pod_spec(), volumeClaimTemplates=claims)
    pod = wait_for("its pod", lambda: find(sandbox, make("Pod", f"{name}-0", sandbox.name)))
    patch = [{"op": "replace", "path": "/spec/volumeClaimTemplates/0/spec/storageClassName", "value": "disk"}]

    def is_fixed(live):
        has_new_class = live["spec"]["volumeClaimTemplates"][0]["spec"]["storageClassName"] == "disk"
        return has_new_class and read_uid(sandbox.api.get(pod)) == read_uid(pod)

    return Scenario(db, [make_change("recreate", db, patch)], is_fixed)


def recreate_claim(sandbox, name):
    claim = sandbox.add("PersistentVolumeClaim", name, **CLAIM)
    change = make_change("recreate", claim, [{"op": "replace", "path": "/spec/storageClassName", "value": "disk"}])
    return Scenario(claim, [change], lambda live: live["spec"]["storageClassName"] == "disk")


def evict_pod(sandbox, name):
    pod = sandbox.add("Pod", name, **sandbox.make_pod_spec("1m", nodeName=sandbox.name))
    return Scenario(pod, [make_change("evict", pod)], lambda live: live is None or is_terminating(live))


def delete_pod(sandbox, name):
    pod = sandbox.add("Pod", name, **sandbox.make_pod_spec(misspelt=True))
    return Scenario(pod, [make_change("delete", pod)], lambda live: live is None)


def create_class_and_use_it(sandbox, name):
    """It has a second step, which is still to be done when the first is stopped."""
    urgent = make("PriorityClass", f"{sandbox.name}-{name}", value=9)
    web = sandbox.add_workload("Deployment", name, sandbox.make_pod_spec(), replicas=0)
    patch = [{"op": "add", "path": f"{TEMPLATE}/spec/priorityClassName", "value": name_of(urgent)}]

    def is_fixed(live):
        return "priorityClassName" in live["spec"]["template"]["spec"] and bool(find(sandbox, urgent))

    return Scenario(web, [make_change("create", urgent), make_change("patch", web, patch)], is_fixed)


class Interruption:
    """Stops `--apply` at one request, before or after the server has acted on it. All later requests fail too."""

    def __init__(self, number, how, *, is_after, counts_reads):
        self.request = None
        self._counts_reads = counts_reads
        self._numbers = itertools.count(-number)
        self._how = how
        self._is_after = is_after

    def answer(self, request):
        if self.request:
            return Answer(503)
        if not (self._counts_reads or request.is_write) or next(self._numbers) < 0:
            return request.forward()
        self.request = request
        if self._is_after:
            request.forward()
        if self._how == "ctrl-c":
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            return None
        return Answer(500)


def interrupt_at_each_request(sandbox, proxy, make_scenario, *, write_count=None):
    """Yields each scenario whose fix was stopped after a write, with what was printed.

    It ends with the first request of the wait for the pods. With `write_count`, only the writes are interrupted.
    """
    scenarios = (make_scenario(sandbox, f"n{number}") for number in itertools.count())
    scenario = next(scenarios)
    subject = sandbox.add("Pod", "subject", **sandbox.make_pod_spec("1m"))
    kubeconfig = sandbox.shell.kubeconfig
    for number in range(write_count or 100):
        ways = ("failure", "ctrl-c") if number % 2 else ("ctrl-c", "failure")
        for is_after, how in itertools.product((False, True), ways):
            interruption = Interruption(number, how, is_after=is_after, counts_reads=not write_count)
            proxy.answer = lambda request: request.forward()
            applied = sandbox.apply(
                subject,
                *scenario.changes,
                kubeconfig=proxy.kubeconfig(kubeconfig),
                after_reading=lambda answer=interruption.answer: setattr(proxy, "answer", answer),
            )
            assert applied.code == (130 if how == "ctrl-c" else 3)
            sandbox.shell.log_in(sandbox.plane)
            if "Nothing was changed" in applied.output:
                live = sandbox.api.get(scenario.original)
                assert (read_uid(live), live["spec"]) == (read_uid(scenario.original), scenario.original["spec"])
                assert not is_terminating(live)
            else:
                yield scenario, applied
                scenario = next(scenarios)
            # However a read or a dry run is stopped, it leaves the same behind. So the ways take turns.
            if not interruption.request.is_write:
                break
        if "Waiting up to" in applied.output:
            return
    assert write_count, "the fix never got as far as the wait"


@pytest.mark.parametrize(
    ("make_scenario", "write_count"),
    [
        (patch_deployment, None),
        (recreate_job, None),
        (evict_pod, None),
        (delete_pod, None),
        (create_class_and_use_it, None),
        # These make the same requests as a Job's recreation. Only the command that deletes differs.
        (recreate_pod, 1),
        (recreate_stateful_set, 1),
        (recreate_claim, 1),
    ],
)
def test_the_way_forward_works_wherever_it_stops(make_scenario, write_count, sandbox, proxy, monkeypatch):
    skip_retry_pauses(monkeypatch)
    finished_by_hand = 0
    for scenario, applied in interrupt_at_each_request(sandbox, proxy, make_scenario, write_count=write_count):
        commands = applied.list_commands("To finish the fix")
        sandbox.paste(commands)
        assert scenario.is_fixed(find(sandbox, scenario.original)), applied.output
        finished_by_hand += bool(commands)
    assert finished_by_hand >= 4


@pytest.mark.parametrize(("make_scenario", "write_count"), [(patch_deployment, 1), (recreate_job, 2)])
def test_the_way_back_works_whether_or_not_a_write_arrived(make_scenario, write_count, sandbox, proxy, monkeypatch):
    skip_retry_pauses(monkeypatch)
    for scenario, applied in interrupt_at_each_request(sandbox, proxy, make_scenario, write_count=write_count):
        sandbox.undo(applied)
        live = sandbox.api.get(scenario.original)
        assert live["spec"]["template"]["spec"] == scenario.original["spec"]["template"]["spec"]


@pytest.mark.parametrize("make_scenario", [patch_deployment, recreate_job, evict_pod])
def test_a_write_whose_answer_is_lost_is_not_made_twice(make_scenario, sandbox, proxy, monkeypatch):
    skip_retry_pauses(monkeypatch)
    subject = sandbox.add("Pod", "subject", **sandbox.make_pod_spec("1m"))
    scenario = make_scenario(sandbox, "web")
    writes = []

    def lose_answers(request):
        answer = request.forward()
        if not request.is_write or answer.status == 409:
            return answer
        writes.append((request.method, answer.status < 300))
        return None

    proxy.answer = lose_answers
    applied = sandbox.apply(subject, *scenario.changes, kubeconfig=proxy.kubeconfig(sandbox.shell.kubeconfig))
    assert (applied.code, scenario.is_fixed(find(sandbox, scenario.original))) == (0, True)
    assert writes == [(method, True) for method in dict(writes)]


def test_a_throttled_creation_is_sent_again(sandbox, proxy):
    sandbox.add_workload("Job", "import", sandbox.make_pod_spec(misspelt=True))
    sandbox.wait_for_pods(waiting=1)
    refusals = [Answer(429, (("Retry-After", "1"),))]
    proxy.answer = lambda request: (
        refusals.pop() if refusals and request.is_write and request.method == "POST" else request.forward()
    )
    applied = sandbox.run_fix("job/import", kubeconfig=proxy.kubeconfig(sandbox.shell.kubeconfig))
    assert (applied.code, refusals, len(sandbox.placed_pods()), sandbox.waiting_pods()) == (0, [], 1, [])


def test_a_kind_that_is_unavailable_is_only_unseen(sandbox, proxy):
    resources = ("resourceslices", "csistoragecapacities", "volumeattachments", "events")
    sandbox.add("Pod", "p", **sandbox.make_pod_spec(misspelt=True))
    sandbox.wait_for_pods(waiting=1)
    proxy.answer = lambda request: (
        Answer(503) if request.path.partition("?")[0].endswith(resources) else request.forward()
    )
    proxy.kubeconfig(sandbox.shell.kubeconfig)
    report = json.loads(sandbox.shell.check_output(*UNPEND, "-n", sandbox.name, "-o", "json", code=1))
    [pod] = report["pods"]
    assert (pod["verdict"], bool(pod["fixes"])) == ("unschedulable", True)
    for resource in resources:
        assert any(resource in warning and "503" in warning for warning in report["warnings"])


def add_cron_job_with_three_jobs(sandbox):
    template = {"spec": sandbox.make_pod_spec(misspelt=True, restartPolicy="Never")}
    cron_job = sandbox.add("CronJob", "send", schedule="0 3 * * *", jobTemplate={"spec": {"template": template}})
    jobs = [sandbox.api.create(make_job_of(cron_job, number)) for number in range(3)]
    sandbox.wait_for_pods(waiting=3)
    return jobs


def test_no_pod_of_a_cron_job_is_left_waiting_and_the_undo_brings_all_jobs_back(sandbox):
    add_cron_job_with_three_jobs(sandbox)
    applied = sandbox.run_fix("cronjob/send")
    assert (applied.code, len(sandbox.placed_pods()), sandbox.waiting_pods()) == (0, 1, [])
    sandbox.undo(applied)
    sandbox.wait_for_pods(waiting=3)


def test_the_pods_of_a_cron_job_that_a_fix_leaves_are_named(sandbox, monkeypatch):
    monkeypatch.setenv("UNPEND_APPLY_TIMEOUT", "2")
    newest = add_cron_job_with_three_jobs(sandbox)[-1]
    applied = sandbox.apply(newest, make_change("recreate", newest, sandbox.make_selector_patch()))
    left = [name_of(pod) for pod in sandbox.waiting_pods() if not name_of(pod).startswith(name_of(newest))]
    assert (applied.code, [name in applied.output for name in left]) == (1, [True, True])


def add_stateful_set_and_label_its_namespace(sandbox, labels):
    """Two of its three pods fit, and none meets the restricted level."""
    cache = sandbox.add_workload("StatefulSet", "cache", sandbox.make_pod_spec("380m"), replicas=3)
    sandbox.wait_for_pods(running=2, waiting=1)
    sandbox.api.patch(make("Namespace", sandbox.name), {"metadata": {"labels": labels}})
    return cache


def list_pod_uids(sandbox):
    return [read_uid(pod) for pod in sandbox.placed_pods() + sandbox.waiting_pods()]


@pytest.mark.parametrize(
    ("labels", "user", "is_refused"),
    [
        ({ENFORCE: "restricted"}, "admin", True),
        # The server gives no warning here.
        ({ENFORCE: "restricted", WARN: "baseline"}, "admin", True),
        ({ENFORCE: "baseline", WARN: "restricted"}, "admin", False),
        # Alice may not create pods, so the labels decide.
        ({ENFORCE: "restricted"}, "alice", True),
        ({WARN: "restricted"}, "alice", False),
    ],
)
def test_pod_security_stops_a_fix_only_if_it_refuses_pods(labels, user, is_refused, sandbox):
    cache = add_stateful_set_and_label_its_namespace(sandbox, labels)
    before = list_pod_uids(sandbox)
    patch = [{"op": "replace", "path": f"{TEMPLATE}/spec/containers/0/resources/requests/cpu", "value": "200m"}]
    changes = make_change("patch", cache, patch), make_change("delete", sandbox.waiting_pods()[0])
    applied = sandbox.apply(cache, *changes, user=user)
    assert 'PodSecurity "restricted:latest"' in applied.output
    is_untouched = (list_pod_uids(sandbox), sandbox.api.get(cache)["spec"]) == (before, cache["spec"])
    assert (applied.code, is_untouched) == (3 if is_refused else 0, is_refused)


def test_the_warning_stops_a_user_who_cannot_read_the_namespace(sandbox, proxy):
    cache = add_stateful_set_and_label_its_namespace(sandbox, {ENFORCE: "restricted"})
    before = list_pod_uids(sandbox)
    namespace_paths = ("/api/v1/namespaces", f"/api/v1/namespaces/{sandbox.name}")
    proxy.answer = lambda request: (
        Answer(403) if request.path.partition("?")[0] in namespace_paths else request.forward()
    )
    applied = sandbox.run_fix("sts/cache", "--force", kubeconfig=proxy.kubeconfig(sandbox.shell.kubeconfig, "alice"))
    assert 'The server warns: would violate PodSecurity "restricted:latest"' in applied.output
    assert (applied.code, list_pod_uids(sandbox), sandbox.api.get(cache)["spec"]) == (3, before, cache["spec"])


def add_injected_pod(sandbox, name, **fields):
    """Stores a running pod as ServiceAccount admission, Calico and Vault's webhook would have left it."""
    spec = sandbox.make_pod_spec(**fields)
    [main] = spec["containers"]
    own_mount = {"name": "scratch", "mountPath": "/scratch"}
    main["volumeMounts"] = [
        {"name": "kube-api-access-x7k2p", "mountPath": "/var/run/secrets/kubernetes.io/serviceaccount"},
        own_mount,
    ]
    spec["volumes"] = [{"name": volume, "emptyDir": {}} for volume in ("kube-api-access-x7k2p", "scratch")]
    annotations = {"cni.projectcalico.org/podIP": "192.0.2.7/32", "note": "mine"}
    if not fields:
        main["volumeMounts"].append({"name": "vault-secrets", "mountPath": "/vault/secrets"})
        spec["volumes"].append({"name": "vault-secrets", "emptyDir": {}})
        spec["initContainers"] = [{"name": "vault-agent-init", "image": "example.invalid/vault"}]
        annotations["vault.hashicorp.com/agent-inject-status"] = "injected"
    pod = make("Pod", name, sandbox.name, spec=spec)
    pod["metadata"]["annotations"] = annotations
    sandbox.api.create(pod)
    return wait_for("the pod", lambda: (live := sandbox.api.get(pod))["status"]["phase"] == "Running" and live)


@pytest.mark.parametrize("is_pinned", [False, True])
@pytest.mark.parametrize("is_pasted", [False, True])
def test_a_recreated_pod_has_only_what_its_author_wrote(is_pasted, is_pinned, sandbox):
    pod = add_injected_pod(sandbox, "p", **({"nodeName": sandbox.name} if is_pinned else {}))
    other_node = name_of(sandbox.add_node(f"{sandbox.name}-other"))
    sandbox.api.patch(sandbox.node, {"spec": {"unschedulable": True}})
    change = make_change("recreate", pod, [{"op": "replace", "path": "/spec/containers/0/image", "value": "new"}])
    if is_pasted:
        sandbox.shell.log_in(sandbox.plane)
        sandbox.paste(build_commands([change], [pod], ConnectionFlags()))
    else:
        assert sandbox.apply(pod, change).code == 0
    sandbox.wait_for_pods(running=1)
    new = sandbox.api.get(pod)
    assert new["spec"]["nodeName"] == (sandbox.name if is_pinned else other_node)
    assert (new["metadata"]["annotations"], "initContainers" in new["spec"]) == ({"note": "mine"}, False)
    [main] = new["spec"]["containers"]
    assert [item["name"] for item in main["volumeMounts"] + new["spec"]["volumes"]] == ["scratch", "scratch"]


def test_the_printed_command_deletes_nothing_that_it_could_not_create(sandbox):
    job = recreate_job(sandbox, "report").original
    patch = [{"op": "replace", "path": f"{TEMPLATE}/spec/nodeSelector/sandbox", "value": "not a label"}]
    [command] = build_commands([make_change("recreate", job, patch)], [job], ConnectionFlags())
    sandbox.shell.log_in(sandbox.plane)
    for shell in (("sh",), ("bash", "-o", "pipefail")):
        result = sandbox.shell.run(*shell, "-c", command)
        assert (result.returncode, "not a label" in result.stderr) == (1, True)
        assert read_uid(sandbox.api.get(job)) == read_uid(job)


def test_the_printed_command_outlasts_a_quota_that_still_counts_the_original(sandbox, proxy):
    job, [change], is_fixed = recreate_job(sandbox, "report")
    quota = sandbox.add("ResourceQuota", "limit", hard={"cpu": "1"})
    [command] = build_commands([change], [job, quota], ConnectionFlags())
    refusals = [Answer(403)]
    proxy.answer = lambda request: (
        refusals.pop() if refusals and request.is_write and request.method == "POST" else request.forward()
    )
    proxy.kubeconfig(sandbox.shell.kubeconfig)
    sandbox.paste([f"sleep() {{ :; }}; {command}"])
    assert (refusals, is_fixed(sandbox.api.get(job))) == ([], True)
