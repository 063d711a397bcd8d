"""Dynamic resource allocation. The shapes cover every version of resource.k8s.io from v1alpha3 on."""

from unpend.model.meta import Object, OwnerReference, Part
from unpend.model.selectors import NodeSelector


class DeviceChoice(Part, frozen=True):
    name: str = ""
    device_class_name: str = ""


class DeviceRequest(DeviceChoice, frozen=True):
    exactly: DeviceChoice | None = None
    first_available: tuple[DeviceChoice, ...] = ()

    @property
    def choices(self) -> list[DeviceChoice]:
        """The alternatives, each named as the scheduler names it."""
        if self.first_available:
            return [DeviceChoice(f"{self.name}/{one.name}", one.device_class_name) for one in self.first_available]
        return [DeviceChoice(self.name, (self.exactly or self).device_class_name)]


class DeviceRequests(Part, frozen=True):
    requests: tuple[DeviceRequest, ...] = ()


class ResourceClaimSpec(Part, frozen=True):
    devices: DeviceRequests = DeviceRequests()


class Allocation(Part, frozen=True):
    node_selector: NodeSelector | None = None


class ResourceClaimStatus(Part, frozen=True):
    allocation: Allocation | None = None
    reserved_for: tuple[OwnerReference, ...] = ()


class ResourceClaim(Object):
    spec: ResourceClaimSpec = ResourceClaimSpec()
    status: ResourceClaimStatus = ResourceClaimStatus()


class Cel(Part, frozen=True):
    expression: str = ""


class DeviceSelector(Part, frozen=True):
    cel: Cel = Cel()


class DeviceClassSpec(Part, frozen=True):
    selectors: tuple[DeviceSelector, ...] = ()
    extended_resource_name: str = ""


class DeviceClass(Object):
    spec: DeviceClassSpec = DeviceClassSpec()


class ResourceSliceSpec(Part, frozen=True):
    driver: str = ""
    node_name: str = ""
    node_selector: NodeSelector | None = None
    devices: tuple[Part, ...] = ()


class ResourceSlice(Object):
    spec: ResourceSliceSpec = ResourceSliceSpec()
