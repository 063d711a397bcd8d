"""Whole commands on large dumps, against `json.load` of the same file."""

import json
import sys
from importlib.resources import files

from benchmarks.timing import UNPEND, best, compare, measure

# The baseline times itself, so that it is not charged for starting and ending its process. unpend is.
BASELINE = """
import json, os, sys, time
started = time.perf_counter()
with open(sys.argv[1]) as file:
    loaded = json.load(file)
print(time.perf_counter() - started, flush=True)
os._exit(0)
"""


def _loading(dump):
    timing = measure([sys.executable, "-c", BASELINE, dump])
    return timing._replace(seconds=float(timing.output))


def _why(dump):
    return measure([UNPEND, "why", "--from", dump, "-o", "json"])


def against_loading(name, dump):
    """Gives the timing of `why`."""
    ours, theirs = best(lambda: _why(dump), lambda: _loading(dump))
    pods = json.loads(ours.output)["pods"]
    mended = sum(bool(pod["fixes"]) for pod in pods)
    print(f"{name}: {dump.stat().st_size / 1e6:.0f} MB, {len(pods)} stuck, {mended} with a fix")
    compare("  why / json.load: time", ours.seconds, theirs.seconds, 0.4)
    compare("  why / json.load: peak memory", ours.megabytes, theirs.megabytes, 0.4, "MB")
    return ours


def growth(large, small_dump):
    [small] = best(lambda: _why(small_dump))
    compare("  why / why at a tenth of the size", large.seconds, small.seconds, 12)


def start_up():
    dump = str(files("unpend") / "demo_clusters" / "trivy-collector.json")
    ours, theirs = best(
        lambda: measure([UNPEND, "why", "--from", dump]), lambda: measure([sys.executable, "-c", "pass"]), rounds=20
    )
    compare("why on the trivy report / python -c pass", ours.seconds, theirs.seconds, 15)


def _workloads(path, kind, number, **spec):
    items = []
    for name in (f"{kind.lower()}-{at}" for at in range(number)):
        container = {"name": "app", "image": "app", "resources": {"requests": {"cpu": "100m", "memory": "128Mi"}}}
        template = {"metadata": {"labels": {"app": name}}, "spec": {"containers": [container]}}
        metadata = {"name": name, "namespace": "team-0"}
        items.append(
            {"apiVersion": "apps/v1", "kind": kind, "metadata": metadata, "spec": spec | {"template": template}}
        )
    path.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": items}))
    return path


def other_commands(dump, folder):
    """Each once."""
    baseline = _loading(dump)
    daemons = _workloads(folder / "daemons.json", "DaemonSet", 10)
    manifests = _workloads(folder / "manifests.json", "Deployment", 20, replicas=50)
    for what, arguments in {
        "coverage of 10 DaemonSets": ["coverage", "--from", daemons, "-o", "json"],
        "check of 20 Deployments of 50 replicas": ["check", "-f", manifests, "-o", "json"],
        "whatif --each zone": ["whatif", "--each", "zone", "-o", "json"],
        "why -o html": ["why", "-o", "html"],
        "snapshot": ["snapshot", folder / "snapshot.json"],
    }.items():
        compare(f"  {what} / json.load", measure([UNPEND, *arguments, "--from", dump]).seconds, baseline.seconds)
