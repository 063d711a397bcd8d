"""The upgrade of an operator's release, for which no chart is rendered."""

from tests.support.builders import find_object, read_demo_cluster, workload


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
