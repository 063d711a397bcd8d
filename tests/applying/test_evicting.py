"""A running pod is evicted through the eviction API, which respects its disruption budget."""

from tests.applying.fake_cluster import POD_IN_OTHER_NAMESPACE
from tests.support.fake_api import failure
from unpend.model.fixes import Change

EVICTION_PATH = "/api/v1/namespaces/zoo/pods/neighbour/eviction"


def test_an_eviction_waits_for_its_budget(cluster):
    cluster.server.faults[f"POST {EVICTION_PATH}"] += [failure(429, "would violate the budget")] * 2
    assert cluster.apply(Change("evict", POD_IN_OTHER_NAMESPACE), force=True).code == 0
    assert [write.path for write in cluster.server.writes] == [EVICTION_PATH] * 3
    assert cluster.server.writes[-1].body["deleteOptions"] == {"preconditions": {"uid": "uid-neighbour"}}
