"""The metrics by which a HorizontalPodAutoscaler scales, and the mark that a VerticalPodAutoscaler leaves."""

import msgspec

from unpend.model.meta import ApiStruct
from unpend.model.quantities import Quantity

# On a pod whose requests were rewritten: "Pod resources updated by NAME: container 0: cpu request, memory request".
VPA_UPDATES_ANNOTATION = "vpaUpdates"


class MetricValue(ApiStruct, frozen=True):
    """An average over the pods: as a percentage of their request, or as an amount."""

    average_utilization: int | None = None
    average_value: Quantity | None = None


class ResourceMetric(ApiStruct, frozen=True):
    """The use of one resource by whole pods, or by one container. A spec has `target`, and a status `current`."""

    name: str = ""
    container: str = ""
    target: MetricValue = MetricValue()
    current: MetricValue = MetricValue()


class MetricSpec(ApiStruct, frozen=True):
    """One metric of a spec or a status. Both fields are None for the types that do not depend on requests."""

    resource: ResourceMetric | None = None
    container_resource: ResourceMetric | None = None


class HpaStatus(ApiStruct, frozen=True):
    """What a HorizontalPodAutoscaler last measured."""

    current_metrics: tuple[MetricSpec, ...] | None = None
    # What autoscaling/v1 has in place of `current_metrics`.
    current_cpu_utilization: int | None = msgspec.field(default=None, name="currentCPUUtilizationPercentage")
