"""Karpenter's objects."""

from unpend.model.meta import ApiObject, ApiStruct, Condition, ObjectMeta
from unpend.model.objects.nodes import Taint
from unpend.model.quantities import Quantity
from unpend.model.selectors import Requirements


class NodeClassReference(ApiStruct, frozen=True):
    group: str = ""
    kind: str = ""


class NodeClaimSpec(ApiStruct, frozen=True):
    requirements: Requirements = ()
    taints: tuple[Taint, ...] = ()
    node_class_ref: NodeClassReference = NodeClassReference()


class NodeClaimTemplate(ApiStruct, frozen=True):
    metadata: ObjectMeta = ObjectMeta()
    spec: NodeClaimSpec = NodeClaimSpec()


class NodePoolSpec(ApiStruct, frozen=True):
    template: NodeClaimTemplate = NodeClaimTemplate()
    limits: dict[str, Quantity] = {}
    replicas: int | None = None


class KarpenterStatus(ApiStruct, frozen=True):
    conditions: tuple[Condition, ...] = ()
    resources: dict[str, Quantity] = {}


class NodePool(ApiObject):
    spec: NodePoolSpec = NodePoolSpec()
    status: KarpenterStatus = KarpenterStatus()


class NodeClaim(ApiObject):
    status: KarpenterStatus = KarpenterStatus()
