"""Tells whether a rollback's patch may be printed."""

from collections.abc import Sequence

from unpend.model.documents import to_document
from unpend.model.fixes import Change, reference_to
from unpend.model.meta import ApiObject
from unpend.model.patches import apply_patch, compute_patch
from unpend.text.redacted import contains_redacted_value
from unpend.text.secrets import find_secrets_in_patch, is_plain_setting, shows_sign_of_credential


def would_show_secret(workload: ApiObject, changes: Sequence[Change]) -> bool:
    """Whether a secret, or a snapshot's placeholder for one, is among the values that are written or taken away.

    The report prints the first in the patch, and the second in the diff of a manifest or a values file.
    """
    reference = reference_to(workload)
    patch = [operation for change in changes if change.object == reference for operation in change.patch or ()]
    if contains_redacted_value(patch):
        return True
    current = to_document(workload)
    earlier = apply_patch(current, patch)
    for document, operations in ((earlier, patch), (current, compute_patch(earlier, current))):
        if not all(is_plain_setting(document, path) for path, _ in find_secrets_in_patch(operations)):
            return True
    # A list that is written whole is judged whole: a plain name beside a credential's is not to be trusted.
    return any(
        any(find_secrets_in_patch([operation])) and shows_sign_of_credential(str(operation["value"]))
        for operation in patch
        if isinstance(operation.get("value"), list)
    )
