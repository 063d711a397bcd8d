"""What `--apply` does with the fixes that were found."""

from collections.abc import Sequence

from unpend.applying import choice, cluster_fix, console, file_fix
from unpend.diagnosis.setting import Setting
from unpend.errors import InputError
from unpend.fixes.proposals import Proposal
from unpend.sources.api import ApiClient
from unpend.sources.kubeconfig import ConnectionFlags


def apply_chosen_fix(  # noqa: PLR0913 - the command's flags
    proposals: Sequence[Sequence[Proposal]],
    setting: Setting,
    api: ApiClient | None,
    access: ConnectionFlags,
    *,
    pick: str | None,
    yes: bool,
    force: bool,
) -> int:
    """The exit code. `proposals` has a list for each stuck workload, best first; `api` is None for a dump."""
    if not proposals:
        console.print_lines("Nothing is stuck, so there is nothing to apply.")
        return 0
    proposal = choice.choose_fix(proposals, pick)
    if proposal is None:
        console.print_lines("No fix was found, so nothing was changed.")
        return 1
    fix = proposal.fix
    if not proposal.edits and fix.delivery.kind == "helm" and fix.delivery.values is not None:
        console.print_lines("Nothing was changed: this fix is made through Helm, and no values file was edited. Run:")
        console.print_indented(fix.delivery.commands)
        return 1
    if proposal.edits:
        choice.require_force_if_risky(proposal, force=force)
        return file_fix.apply_to_files(proposal, yes=yes)
    if api is None:
        raise InputError("with --from, --apply may only edit files; name them with --values, -f or -k, or drop --from")
    choice.require_force_if_risky(proposal, force=force)
    return cluster_fix.apply_to_cluster(proposal, setting, api, access, yes=yes)
