"""A fix on its way from the search to the user."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import msgspec

from unpend.catalog.pool_definitions import PoolChange
from unpend.model.fixes import Change, Fix
from unpend.model.objects.pods import Pod
from unpend.model.objects.workloads import PodController


class FileEdit(NamedTuple):
    path: str
    # Empty for a new file.
    before: bytes
    after: bytes


class Proposal(msgspec.Struct, frozen=True, kw_only=True):
    fix: Fix
    # What the fix is for: the workload whose template makes the pods, or the pod itself if there is none.
    subject: PodController | Pod
    unscheduled_pods: Sequence[Pod]
    # Whether other changes, such as those that a rendered chart would make, pass the same simulation.
    passes_simulation: Callable[[Sequence[Change]], bool]
    pool_change: PoolChange | None = None

    # Delivery fills in the rest.
    # A sentence that leads to the values, diff or commands: "In the values of Helm release web:".
    lead_in: str = ""
    # Who would undo a direct write to the cluster: "Helm release web", "Argo CD Application shop".
    reconciler: str | None = None
    # If there are any, `--apply` makes these edits and prints the commands, and does not write to the cluster.
    edits: Sequence[FileEdit] = ()
    # Whether it repeats another fix, in a form that holds for an operator's later pods too.
    covers_future_pods: bool = False
    # More to show a person, such as a post-renderer's patch. Each is a heading and a block of text.
    extra_blocks: Sequence[tuple[str, str]] = ()
