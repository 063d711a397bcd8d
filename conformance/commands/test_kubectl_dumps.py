"""What the real kubectl writes is read back as it was stored."""

import pytest

from conformance.commands.internals import Node, Pod, read_dumps
from conformance.control_plane.plane import ControlPlane
from conformance.objects import make

# Text that one YAML dialect or another takes for something else.
AWKWARD = {
    f"key{number}": text
    for number, text in enumerate(("y", "1e3", "0o17", "089", "1_0", "2024-01-01", "12:30", "=", "é😀", "a\n---\nb\n"))
}


@pytest.fixture(scope="module")
def plane():
    with ControlPlane() as plane:
        node = make("Node", "n1")
        node["metadata"]["annotations"] = AWKWARD
        plane.api.create(node)
        plane.api.create(make("Namespace", "shop"))
        for namespace in ("kube-system", "shop"):
            plane.api.create(make("Pod", "web", namespace, spec={"containers": [{"name": "c", "image": "i"}]}))
        yield plane


@pytest.mark.parametrize("output_format", ["json", "yaml"])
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
def test_a_real_dump_is_read_and_known_to_be_whole_or_partial(plane, tmp_path, output_format, command, whole):
    path = tmp_path / "dump"
    if command.endswith("directory"):
        plane.kubectl(*command.split(), path, "-o", output_format)
    else:
        path.write_text(plane.kubectl(*command.split(), "-o", output_format))
    version = tmp_path / "version"
    version.write_text(plane.kubectl("version", "-o", output_format))
    inventory = read_dumps([str(path), str(version)])
    assert [node.metadata.annotations for node in inventory.all(Node)] == [AWKWARD]
    assert [pod.namespace for pod in inventory.all(Pod)] == (["kube-system", "shop"] if whole else ["kube-system"])
    assert ("Pod" not in inventory.unread_kinds) == whole
    assert ("Namespace" in inventory.unread_kinds) == command.startswith("cluster-info")
    assert inventory.server_version.startswith(f"v{plane.release}")
