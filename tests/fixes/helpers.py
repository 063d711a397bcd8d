"""Ways to read the fixes in a JSON report."""

from importlib.resources import files

DEMO_CLUSTERS = files("unpend") / "demo_clusters"
ONE_CPU = {"cpu": "1"}


def read_demo_entry(unpend, name, command="fix"):
    """Runs a command on a bundled cluster, and returns the first pod's entry."""
    return unpend(command, "--from", DEMO_CLUSTERS / f"{name}.json", "-o", "json").report["pods"][0]


def list_actions(fix):
    return [(change["action"], change["object"]["kind"], change["object"]["name"]) for change in fix["changes"]]


def read_patch(fix):
    """Returns the values that the fix's last change sets, by path. A path that it removes has None."""
    return {operation["path"]: operation.get("value") for operation in fix["changes"][-1]["patch"]}
