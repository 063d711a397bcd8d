"""Times whole commands on large dumps, against `json.load` of the same file."""

import json
import sys
from importlib.resources import files

from benchmarks.timing import UNPEND, measure, report_ratio, take_quickest
from conformance.objects import make, make_list

# The baseline times itself, so that it is not charged for starting and ending its process. unpend is.
BASELINE = """
import json, os, sys, time
started = time.perf_counter()
with open(sys.argv[1]) as file:
    loaded = json.load(file)
print(time.perf_counter() - started, flush=True)
os._exit(0)
"""


def compare_with_loading(title, dump):
    """Reports the time and the memory of `why`, and returns its timing."""
    why, loading = take_quickest(lambda: _measure_why(dump), lambda: _measure_loading(dump))
    pods = json.loads(why.output)["pods"]
    with_fix = sum(bool(pod["fixes"]) for pod in pods)
    print(f"{title}: {dump.stat().st_size / 1e6:.0f} MB, {len(pods)} stuck, {with_fix} with a fix")
    report_ratio("  why / json.load: time", why.seconds, loading.seconds, 0.4)
    report_ratio("  why / json.load: peak memory", why.megabytes, loading.megabytes, 0.4, "MB")
    return why


def time_growth(large_timing, small_dump):
    [small_timing] = take_quickest(lambda: _measure_why(small_dump))
    report_ratio("  why / why at a tenth of the size", large_timing.seconds, small_timing.seconds, 12)


def time_start_up():
    dump = str(files("unpend") / "demo_clusters" / "trivy-collector.json")
    why, python = take_quickest(
        lambda: measure([UNPEND, "why", "--from", dump]), lambda: measure([sys.executable, "-c", "pass"]), rounds=20
    )
    report_ratio("why on the trivy report / python -c pass", why.seconds, python.seconds, 15)


def time_other_commands(dump, folder):
    """Runs each command once. None of them has a target."""
    loading = _measure_loading(dump)
    daemon_sets = _write_workloads(folder / "daemons.json", "DaemonSet", 10)
    deployments = _write_workloads(folder / "manifests.json", "Deployment", 20, replicas=50)
    commands = {
        "coverage of 10 DaemonSets": ["coverage", "--from", daemon_sets, "-o", "json"],
        "check of 20 Deployments of 50 replicas": ["check", "-f", deployments, "-o", "json"],
        "whatif --each zone": ["whatif", "--each", "zone", "-o", "json"],
        "why -o html": ["why", "-o", "html"],
        "snapshot": ["snapshot", folder / "snapshot.json"],
    }
    for title, arguments in commands.items():
        report_ratio(f"  {title} / json.load", measure([UNPEND, *arguments, "--from", dump]).seconds, loading.seconds)


def _measure_loading(dump):
    timing = measure([sys.executable, "-c", BASELINE, dump])
    return timing._replace(seconds=float(timing.output))


def _measure_why(dump):
    return measure([UNPEND, "why", "--from", dump, "-o", "json"])


def _write_workloads(path, kind, count, **spec):
    container = {"name": "app", "image": "app", "resources": {"requests": {"cpu": "100m", "memory": "128Mi"}}}
    workloads = []
    for index in range(count):
        name = f"{kind.lower()}-{index}"
        template = {"metadata": {"labels": {"app": name}}, "spec": {"containers": [container]}}
        workloads.append(make(kind, name, "team-0", spec=spec | {"template": template}))
    path.write_text(json.dumps(make_list(workloads)))
    return path
