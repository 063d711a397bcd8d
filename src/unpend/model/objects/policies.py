"""Disruption budgets, quotas, limit ranges and the classes that admission applies."""

from unpend.model.meta import ApiObject, ApiStruct
from unpend.model.objects.nodes import Toleration
from unpend.model.quantities import Quantity
from unpend.model.selectors import LabelSelector


class PodDisruptionBudgetSpec(ApiStruct, frozen=True):
    """The pods that a budget covers. Without a selector it covers none."""

    selector: LabelSelector | None = None
    unhealthy_pod_eviction_policy: str | None = None


class PodDisruptionBudgetStatus(ApiStruct, frozen=True):
    """How many more pods may be evicted, as the controller last counted, and those whose eviction is counted."""

    disruptions_allowed: int = 0
    disrupted_pods: dict[str, str | None] = {}
    current_healthy: int = 0
    # None in an older snapshot.
    desired_healthy: int | None = None
    observed_generation: int = 0


class PodDisruptionBudget(ApiObject):
    """Limits how many pods of a set may be evicted at a time."""

    spec: PodDisruptionBudgetSpec = PodDisruptionBudgetSpec()
    status: PodDisruptionBudgetStatus = PodDisruptionBudgetStatus()

    def selects(self, pod: ApiObject) -> bool:
        selector = self.spec.selector
        return pod.namespace == self.namespace and selector is not None and selector.matches(pod.metadata.labels)


class ResourceQuotaStatus(ApiStruct, frozen=True):
    """The limits that a quota enforces, and how much of each is used."""

    hard: dict[str, Quantity] = {}
    used: dict[str, Quantity] = {}


class ScopeRequirement(ApiStruct, frozen=True):
    """One test of whether a quota applies to a pod."""

    scope_name: str = ""
    operator: str = "Exists"
    values: tuple[str, ...] = ()


class ScopeSelector(ApiStruct, frozen=True):
    """The tests that a pod must all meet for a quota to apply to it."""

    match_expressions: tuple[ScopeRequirement, ...] = ()


class ResourceQuotaSpec(ApiStruct, frozen=True):
    """A quota's limits, and the pods to which they apply."""

    hard: dict[str, Quantity] = {}
    scopes: tuple[str, ...] = ()
    scope_selector: ScopeSelector = ScopeSelector()


class ResourceQuota(ApiObject):
    """Limits the total that a namespace may request."""

    spec: ResourceQuotaSpec = ResourceQuotaSpec()
    status: ResourceQuotaStatus = ResourceQuotaStatus()

    @property
    def hard(self) -> dict[str, Quantity]:
        """The limits by its spec, which the status follows within moments."""
        return self.spec.hard or self.status.hard

    @property
    def scopes(self) -> tuple[ScopeRequirement, ...]:
        return (*map(ScopeRequirement, self.spec.scopes), *self.spec.scope_selector.match_expressions)


class LimitRangeItem(ApiStruct, frozen=True):
    """The bounds and defaults for one type of thing, such as a container or a pod."""

    type: str = "Container"
    min: dict[str, Quantity] = {}
    max: dict[str, Quantity] = {}
    default: dict[str, Quantity] = {}
    default_request: dict[str, Quantity] = {}
    max_limit_request_ratio: dict[str, Quantity] = {}


class LimitRangeSpec(ApiStruct, frozen=True):
    """The bounds and defaults for each type of thing."""

    limits: tuple[LimitRangeItem, ...] = ()


class LimitRange(ApiObject):
    """Bounds what a single container, pod or claim may request, and fills in defaults."""

    spec: LimitRangeSpec = LimitRangeSpec()


class PriorityClass(ApiObject):
    """The priority and preemption policy that admission gives to the pods that name it."""

    value: int = 0
    global_default: bool = False
    preemption_policy: str = "PreemptLowerPriority"


class RuntimeOverhead(ApiStruct, frozen=True):
    """What a runtime takes for each pod, besides the containers' requests."""

    pod_fixed: dict[str, Quantity] = {}


class RuntimeScheduling(ApiStruct, frozen=True):
    """The nodeSelector and tolerations that admission adds to a runtime's pods."""

    node_selector: dict[str, str] = {}
    tolerations: tuple[Toleration, ...] = ()


class RuntimeClass(ApiObject):
    """A container runtime that a pod can name."""

    overhead: RuntimeOverhead = RuntimeOverhead()
    scheduling: RuntimeScheduling = RuntimeScheduling()
