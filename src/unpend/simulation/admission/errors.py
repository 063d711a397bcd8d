"""Why the API server would not create a pod."""

from unpend.model.meta import ApiObject
from unpend.model.objects.policies import ResourceQuota


class AdmissionError(Exception):
    """Its text is a clause: "LimitRange small wants at least 100m cpu"."""

    # The blocker's code in a report.
    code = "admission"


class QuotaError(AdmissionError):
    """A ResourceQuota refuses the pod."""

    code = "quota"


class QuotaExceededError(QuotaError):
    def __init__(self, quota: ResourceQuota, resources: list[str]) -> None:
        super().__init__(f"quota {quota.name} has no room in {', '.join(resources)}")
        self.quota, self.resources = quota, resources


class MissingClassError(AdmissionError):
    def __init__(self, kind: type[ApiObject], name: str) -> None:
        super().__init__(f"there is no {kind.__name__} {name}")
        self.kind, self.name = kind, name
