"""What the real kubectl writes is read back as it was stored."""

import pytest

from conformance.control_plane.plane import ControlPlane
from unpend.model.objects.nodes import Node
from unpend.model.objects.pods import Pod
from unpend.sources.dumps.dump_reader import read_dumps

# Text that one YAML dialect or another takes for something else.
AWKWARD = {
    f"key{number}": text
    for number, text in enumerate(("y", "1e3", "0o17", "089", "1_0", "2024-01-01", "12:30", "=", "é😀", "a\n---\nb\n"))
}


@pytest.fixture(scope="module")
def plane():
    with ControlPlane() as plane:
        plane.api.create({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "n1", "annotations": AWKWARD}})
        plane.api.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop"}})
        for namespace in ("kube-system", "shop"):
            metadata, spec = {"name": "web", "namespace": namespace}, {"containers": [{"name": "c", "image": "i"}]}
            plane.api.create({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
        yield plane


@pytest.mark.parametrize("form", ["json", "yaml"])
@pytest.mark.parametrize(
    ("command", "whole"),
    [
        ("get nodes,pods,services -A", True),
        ("cluster-info dump -A", True),
        ("cluster-info dump -A --output-directory", True),
        ("cluster-info dump", False),
        ("cluster-info dump --output-directory", False),
    ],
)
def test_a_real_dump_is_read_and_known_to_be_whole_or_partial(plane, tmp_path, form, command, whole):
    path = tmp_path / "dump"
    if command.endswith("directory"):
        plane.kubectl(*command.split(), path, "-o", form)
    else:
        path.write_text(plane.kubectl(*command.split(), "-o", form))
    version = tmp_path / "version"
    version.write_text(plane.kubectl("version", "-o", form))
    inventory = read_dumps([str(path), str(version)])
    assert [node.metadata.annotations for node in inventory.all(Node)] == [AWKWARD]
    assert [pod.namespace for pod in inventory.all(Pod)] == (["kube-system", "shop"] if whole else ["kube-system"])
    assert ("Pod" not in inventory.unread_kinds) == whole
    assert ("Namespace" in inventory.unread_kinds) == command.startswith("cluster-info")
    assert inventory.server_version.startswith(f"v{plane.release}")
