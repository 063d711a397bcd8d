"""How the version of a cluster is read."""

import pytest

from unpend.model.kube_versions import KubeVersion


@pytest.mark.parametrize(
    ("text", "version"),
    [
        ("v1.33.4-eks-1a2b3c", "1.33.4"),
        ("v1.31.4+k3s1", "1.31.4"),
        ("1.34", "1.34.9"),
        ("v1.37.0-beta.0", "1.37.0"),
        ("latest", "None"),
        ("2.0.0", "None"),
    ],
)
def test_a_version_is_read_without_its_vendor_suffix(text, version):
    assert str(KubeVersion.parse(text)) == version
