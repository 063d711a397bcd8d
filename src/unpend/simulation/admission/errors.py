"""Why a workload's new pods would not be created."""

from unpend.model.meta import ApiObject
from unpend.model.objects.policies import ResourceQuota


class AdmissionError(Exception):
    """A pod would not be created. The text is a clause, such as "there is no PriorityClass high"."""

    # The blocker's code in a report.
    code = "admission"


class QuotaError(AdmissionError):
    """A ResourceQuota refuses the pod."""

    code = "quota"


class QuotaExceededError(QuotaError):
    """The pod would take a quota over its limit for these resources."""

    def __init__(self, quota: ResourceQuota, resources: list[str]) -> None:
        super().__init__(f"quota {quota.name} has no room in {', '.join(resources)}")
        self.quota = quota
        self.resources = resources


class MissingClassError(AdmissionError):
    """The pod names a PriorityClass or a RuntimeClass that was not found."""

    def __init__(self, kind: type[ApiObject], name: str) -> None:
        super().__init__(f"there is no {kind.__name__} {name}")
        self.kind = kind
        self.name = name


class RolloutPausedError(AdmissionError):
    """A paused Deployment creates no pods from a new template."""
