"""Dynamic resource allocation. The shapes cover every version of resource.k8s.io from v1alpha3 on."""

from unpend.model.meta import ApiObject, ApiStruct, OwnerReference
from unpend.model.selectors import NodeSelector


class DeviceSubRequest(ApiStruct, frozen=True):
    name: str = ""
    device_class_name: str = ""


class DeviceRequest(DeviceSubRequest, frozen=True):
    exactly: DeviceSubRequest | None = None
    first_available: tuple[DeviceSubRequest, ...] = ()

    @property
    def alternatives(self) -> list[DeviceSubRequest]:
        """The alternatives, each named as the scheduler names it."""
        if self.first_available:
            return [DeviceSubRequest(f"{self.name}/{one.name}", one.device_class_name) for one in self.first_available]
        return [DeviceSubRequest(self.name, (self.exactly or self).device_class_name)]


class DeviceClaim(ApiStruct, frozen=True):
    requests: tuple[DeviceRequest, ...] = ()


class ResourceClaimSpec(ApiStruct, frozen=True):
    devices: DeviceClaim = DeviceClaim()


class AllocationResult(ApiStruct, frozen=True):
    node_selector: NodeSelector | None = None


class ResourceClaimStatus(ApiStruct, frozen=True):
    allocation: AllocationResult | None = None
    reserved_for: tuple[OwnerReference, ...] = ()


class ResourceClaim(ApiObject):
    spec: ResourceClaimSpec = ResourceClaimSpec()
    status: ResourceClaimStatus = ResourceClaimStatus()


class CelSelector(ApiStruct, frozen=True):
    expression: str = ""


class DeviceSelector(ApiStruct, frozen=True):
    cel: CelSelector = CelSelector()


class DeviceClassSpec(ApiStruct, frozen=True):
    selectors: tuple[DeviceSelector, ...] = ()
    extended_resource_name: str = ""


class DeviceClass(ApiObject):
    spec: DeviceClassSpec = DeviceClassSpec()


class ResourceSliceSpec(ApiStruct, frozen=True):
    driver: str = ""
    node_name: str = ""
    node_selector: NodeSelector | None = None
    devices: tuple[ApiStruct, ...] = ()


class ResourceSlice(ApiObject):
    spec: ResourceSliceSpec = ResourceSliceSpec()
