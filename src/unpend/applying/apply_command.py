"""Decides what `--apply` does with the fixes that were found: edit files, write to the cluster, or nothing."""

from collections.abc import Sequence

from unpend.applying import console, fix_choice, to_cluster, to_files
from unpend.delivery.kubectl.deliver import with_manager_warnings
from unpend.errors import InputError
from unpend.fixes.proposal import Proposal
from unpend.sources.api.client import ApiClient
from unpend.view import ClusterView


def apply_chosen_fix(  # noqa: PLR0913 - the command's flags
    proposals: Sequence[Sequence[Proposal]],
    view: ClusterView,
    api: ApiClient | None,
    *,
    pick: str | None,
    yes: bool,
    force: bool,
    asked_kind: str | None = None,
) -> int:
    """Applies the fix whose id is `pick`, or else the best one, and returns the exit code.

    `proposals` has a list for each stuck workload, best first. `api` is None if the cluster was read from a dump.
    `asked_kind` is the kind of the object that the user named, if any.
    """
    if not proposals:
        console.print_lines("Nothing is stuck, so there is nothing to apply.")
        return 0
    proposal = fix_choice.choose_fix(proposals, pick)
    if proposal is None:
        _explain_no_fix(proposals[0])
        return 1
    if proposal.edits:
        fix_choice.require_force_if_risky(proposal, force=force)
        return to_files.apply_to_files(proposal, yes=yes)
    delivery = proposal.fix.delivery
    if delivery.kind == "helm" and delivery.values is not None:
        console.print_lines(*proposal.fix.side_effects)
        console.print_lines("Nothing was changed: this fix is made through Helm, and no values file was edited. Run:")
        console.print_commands(delivery.commands)
        return 1
    if api is None:
        raise InputError("with --from, --apply may only edit files; name them with --values, -f or -k, or drop --from")
    # Whatever the delivery was, the changes are now written directly.
    proposal = with_manager_warnings(proposal, view, proposal.changes)
    fix_choice.require_force_if_risky(proposal, force=force)
    return to_cluster.apply_to_cluster(proposal, view, api, yes=yes, is_for_one_job=asked_kind in ("Job", "Pod"))


def _explain_no_fix(suggestions: Sequence[Proposal]) -> None:
    if not suggestions:
        console.print_lines("No fix was found, so nothing was changed.")
        return
    console.print_lines(
        "Nothing was changed: there are only suggestions, and whether one helps depends on the program.",
        "To try one, add its --pick:",
    )
    console.print_indented(f"--pick {suggestion.id}   {suggestion.title}" for suggestion in suggestions)
