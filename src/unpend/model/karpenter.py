"""Karpenter's objects."""

from unpend.model.meta import Condition, Metadata, Object, Part
from unpend.model.nodes import Taint
from unpend.model.quantities import Quantity
from unpend.model.selectors import Requirements


class NodeClassReference(Part, frozen=True):
    group: str = ""
    kind: str = ""


class NodeClaimSpec(Part, frozen=True):
    requirements: Requirements = ()
    taints: tuple[Taint, ...] = ()
    node_class_ref: NodeClassReference = NodeClassReference()


class NodeClaimTemplate(Part, frozen=True):
    metadata: Metadata = Metadata()
    spec: NodeClaimSpec = NodeClaimSpec()


class NodePoolSpec(Part, frozen=True):
    template: NodeClaimTemplate = NodeClaimTemplate()
    limits: dict[str, Quantity] = {}
    replicas: int | None = None


class KarpenterStatus(Part, frozen=True):
    conditions: tuple[Condition, ...] = ()
    resources: dict[str, Quantity] = {}


class NodePool(Object):
    spec: NodePoolSpec = NodePoolSpec()
    status: KarpenterStatus = KarpenterStatus()


class NodeClaim(Object):
    status: KarpenterStatus = KarpenterStatus()
