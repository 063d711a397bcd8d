"""The objects of dynamic resource allocation. The shapes cover every version of resource.k8s.io from v1alpha3 on."""

from unpend.model.meta import ApiObject, ApiStruct, OwnerReference
from unpend.model.selectors import NodeSelector


class DeviceSubRequest(ApiStruct, frozen=True):
    """A request for devices of one class."""

    name: str = ""
    device_class_name: str = ""


class DeviceRequest(DeviceSubRequest, frozen=True):
    """One request of a claim. Its class is in `exactly` or `first_available`, or in older versions on itself."""

    exactly: DeviceSubRequest | None = None
    first_available: tuple[DeviceSubRequest, ...] = ()

    @property
    def alternatives(self) -> list[DeviceSubRequest]:
        """The requests of which any one will do, each named as the scheduler names it."""
        if self.first_available:
            return [
                DeviceSubRequest(f"{self.name}/{subrequest.name}", subrequest.device_class_name)
                for subrequest in self.first_available
            ]
        return [DeviceSubRequest(self.name, (self.exactly or self).device_class_name)]


class DeviceClaim(ApiStruct, frozen=True):
    """The requests that an allocation must all meet."""

    requests: tuple[DeviceRequest, ...] = ()


class ResourceClaimSpec(ApiStruct, frozen=True):
    """The devices that a claim asks for."""

    devices: DeviceClaim = DeviceClaim()


class AllocationResult(ApiStruct, frozen=True):
    """The nodes that can reach a claim's devices. Without a selector, all can."""

    node_selector: NodeSelector | None = None


class ResourceClaimStatus(ApiStruct, frozen=True):
    """A claim's allocation, if it has one, and the pods that use it."""

    allocation: AllocationResult | None = None
    reserved_for: tuple[OwnerReference, ...] = ()


class ResourceClaim(ApiObject):
    """A request for devices, such as GPUs, that pods name in `spec.resourceClaims`."""

    spec: ResourceClaimSpec = ResourceClaimSpec()
    status: ResourceClaimStatus = ResourceClaimStatus()


class CelSelector(ApiStruct, frozen=True):
    """A test of a device, written in the Common Expression Language."""

    expression: str = ""


class DeviceSelector(ApiStruct, frozen=True):
    """A test that every device of a class must pass."""

    cel: CelSelector = CelSelector()


class DeviceClassSpec(ApiStruct, frozen=True):
    """Which devices belong to a class, and the extended resource for which they can stand in."""

    selectors: tuple[DeviceSelector, ...] = ()
    extended_resource_name: str = ""


class DeviceClass(ApiObject):
    """A kind of device that a claim can ask for."""

    spec: DeviceClassSpec = DeviceClassSpec()


class ResourceSliceSpec(ApiStruct, frozen=True):
    """One driver's devices, and the nodes that can reach them."""

    driver: str = ""
    node_name: str = ""
    node_selector: NodeSelector | None = None
    devices: tuple[ApiStruct, ...] = ()


class ResourceSlice(ApiObject):
    """A list of devices that a driver has published."""

    spec: ResourceSliceSpec = ResourceSliceSpec()
