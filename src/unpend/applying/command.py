"""What `--apply` does with the fixes that were found."""

from collections.abc import Sequence

from unpend.diagnosis.setting import Setting
from unpend.fixes.proposals import Proposal
from unpend.sources.api import Api
from unpend.sources.kubeconfig import Access


def apply(
    proposals: Sequence[Sequence[Proposal]],
    setting: Setting,
    api: Api | None,
    access: Access,
    *,
    pick: str | None,
    yes: bool,
    force: bool,
) -> int:
    """The exit code. `proposals` has a list for each stuck workload, best first; `api` is None for a dump."""
    raise NotImplementedError
