"""Stands in for the HorizontalPodAutoscaler's controller, which would need a metrics server.

The load stays what the autoscaler's status reported before the fix.
"""

import math

from conformance.control_plane.api import Api
from conformance.control_plane.state import Key, State
from conformance.fixes.pod_specs import parse_quantity, sum_requests
from conformance.objects import namespace_of

_TOLERANCE = 1.1


def rescale_workloads(api: Api, before: State) -> None:
    """Raises the replicas of each autoscaled workload to what its present CPU request calls for."""
    for autoscaler in before.all("HorizontalPodAutoscaler"):
        spec = autoscaler["spec"]
        key = Key(spec["scaleTargetRef"]["kind"], namespace_of(autoscaler), spec["scaleTargetRef"]["name"])
        workload = api.get(before.objects[key])
        replicas = workload["spec"]["replicas"]
        wanted = max(replicas, spec["minReplicas"])
        usage = parse_quantity(autoscaler["status"]["currentMetrics"][0]["resource"]["current"]["averageValue"])
        aim = sum_requests(workload, "cpu") * spec["metrics"][0]["resource"]["target"]["averageUtilization"] / 100
        load = usage * len(before.running_pods(key))
        if aim and load / aim > wanted * _TOLERANCE:
            wanted = min(math.ceil(load / aim), spec["maxReplicas"])
        if wanted > replicas:
            api.patch(workload, {"spec": {"replicas": wanted}})
