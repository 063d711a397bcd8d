"""Chooses how each fix reaches the cluster."""

from collections.abc import Sequence

from unpend.delivery.places import Places
from unpend.diagnosis.setting import Setting
from unpend.fixes.proposals import Proposal
from unpend.sources.kubeconfig import Access


def deliver(proposals: Sequence[Proposal], setting: Setting, places: Places, access: Access) -> list[Proposal]:
    """The fixes of one workload, best first, each with its delivery."""
    return list(proposals)
