from tests.support.proposals import deployment, make_view
from unpend.sources.helm.capabilities import read_capabilities


def test_a_dump_tells_the_common_apis_and_those_of_its_owners():
    owner = {"apiVersion": "tools.example.invalid/v2", "kind": "Widget", "name": "a"}
    capabilities = read_capabilities(make_view(deployment({"ownerReferences": [owner]})).cluster, None)
    expected = {"tools.example.invalid/v2", "tools.example.invalid/v2/Widget", "policy/v1/PodDisruptionBudget"}
    assert expected <= set(capabilities.api_versions)
