"""The upgrade of an operator's release, for which no chart is rendered."""

import json

from tests.support.builders import container, find_object, node, pod, read_demo_cluster, workload


def test_a_key_of_a_setting_is_deleted_without_a_null(unpend, dump):
    objects = read_demo_cluster("trivy-collector")
    selector = '{"kubernetes.io/os":"linux","pool":"gone"}'
    find_object(objects, "ConfigMap", "trivy-operator")["data"]["scanJob.nodeSelector"] = selector
    pod_spec = {"nodeSelector": {"kubernetes.io/os": "linux", "pool": "gone"}}
    job, waiting = workload("Job", "scan-vulnerabilityreport-1", pod_spec=pod_spec)
    labels = {"app.kubernetes.io/managed-by": "trivy-operator", "vulnerabilityReport.scanner": "Trivy"}
    waiting["metadata"]["labels"] = labels

    report = unpend("fix", "--from", dump(*objects, job, waiting), "-n", "shop", "-o", "json").report
    fix = next(fix for fix in report["pods"][0]["fixes"] if fix["delivery"]["values"])
    upgrade = fix["delivery"]["commands"][0]
    assert upgrade.startswith("(values=$(helm get values trivy-operator ")
    assert upgrade.endswith("""--set-json 'trivyOperator.scanJobNodeSelector={"kubernetes.io/os":"linux"}')""")


def test_a_new_flag_has_rolled_the_operator_before_its_pod_is_deleted(unpend, dump, tmp_path):
    setting = {"field": "requests.cpu", "value": "broom.cpu", "flag": "--cpu"}
    agent = {"name": "broom", "kind": "Pod", "labels": [{"task": "sweep"}], "settings": [setting]}
    agent |= {"placement": "hostname", "spec": {"containers": [{"name": "broom"}]}}
    profile = tmp_path / "sweeper.json"
    profile.write_text(
        json.dumps({"profileVersion": 1, "product": "sweeper", "images": ["sweeper"], "agents": [agent]})
    )
    manager = container("manager", image="example.invalid/sweeper:1", args=["--cpu=900m"])
    operator = workload("Deployment", "sweeper", pod_spec={"containers": [manager]})[0]
    operator["metadata"]["annotations"] = {"meta.helm.sh/release-name": "sweeper"}
    waiting = pod("broom-a", containers=[container("broom", {"cpu": "900m"})])
    waiting["spec"]["nodeSelector"] = {"kubernetes.io/hostname": "a"}
    waiting["metadata"]["labels"] = {"task": "sweep"}

    cluster = dump(node("a", allocatable={"cpu": "800m"}), operator, waiting)
    report = unpend("fix", "pod/broom-a", "--from", cluster, "-n", "shop", "--profile", profile, "-o", "json").report
    fix = next(fix for fix in report["pods"][0]["fixes"] if fix["delivery"]["values"])
    upgrade, wait, deletion = fix["delivery"]["commands"]
    assert "helm upgrade sweeper" in upgrade
    assert wait == "kubectl -n shop rollout status deployment/sweeper --timeout=5m"
    assert "delete pod/broom-a" in deletion
