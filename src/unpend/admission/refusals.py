"""Why the API server would not create a pod."""

from unpend.model.meta import Object
from unpend.model.policies import ResourceQuota


class RefusedError(Exception):
    """Its text is a clause: "LimitRange small wants at least 100m cpu"."""


class OverQuotaError(RefusedError):
    def __init__(self, quota: ResourceQuota, resources: list[str]) -> None:
        super().__init__(f"quota {quota.name} has no room in {', '.join(resources)}")
        self.quota, self.resources = quota, resources


class MissingClassError(RefusedError):
    def __init__(self, kind: type[Object], name: str) -> None:
        super().__init__(f"there is no {kind.__name__} {name}")
        self.kind, self.name = kind, name
