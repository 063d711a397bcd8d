"""Stops a fix whose new pods Pod Security would refuse.

The server accepts any workload, and refuses only its pods, when the old ones may be gone already. Its warning about
the workload proves nothing either way: that is for the namespace's `warn` level, which refuses no pod, and which
equals the `enforce` level only if it is not set. So a pod is tried in a dry run. For a user who may not create pods,
the warning and the namespace's labels have to decide.
"""

import re
from collections.abc import Sequence
from http import HTTPStatus

from unpend.applying import console, quota_errors
from unpend.applying.apply_context import ApplyContext
from unpend.applying.object_client import Document
from unpend.catalog.admission.plugins import ENFORCE_LABEL
from unpend.catalog.admission.pod_security import LEVELS
from unpend.errors import ClusterError
from unpend.model.fixes import Reference
from unpend.model.meta import Namespace
from unpend.model.patches import value_at
from unpend.sources.api.client import ApiStatusError
from unpend.text.english import to_safe_line

_WARN_LABEL = "pod-security.kubernetes.io/warn"
_WARNING = re.compile(r'would violate PodSecurity "(?P<level>\w+):')
_REFUSAL = re.compile(r'violates PodSecurity ".*', re.DOTALL)
_TEMPLATE_PATHS = (("spec", "template"), ("spec", "jobTemplate", "spec", "template"))


def find_template(workload: Document | None) -> Document | None:
    return next(filter(None, (value_at(workload, path) for path in _TEMPLATE_PATHS)), None)


def require_acceptable_pods(context: ApplyContext, target: Reference, warnings: Sequence[str]) -> None:
    """Raises ClusterError unless the workload, as the fix leaves it, can make pods. `warnings` are from its dry run."""
    warning = next(filter(None, map(_WARNING.search, warnings)), None)
    cluster = context.view.cluster
    may_enforce = cluster.why_unread(Namespace) or ENFORCE_LABEL in cluster.namespace_labels(target.namespace or "")
    if not (warning or may_enforce):
        return
    is_accepted = _try_pod(context, target)
    if not warning:
        return
    if not is_accepted:
        _require_laxer_enforcement(context, target, warning["level"])
    console.print_lines(f"That is only a warning: namespace {target.namespace} does not refuse the pods for it.")


def _try_pod(context: ApplyContext, target: Reference) -> bool:
    """Whether a pod of the workload passes Pod Security. False if the server refuses it before that check."""
    pod = _build_pod(context.planned_objects[target])
    try:
        context.probe_client.create(Reference("v1", "Pod", target.namespace, ""), pod)
    except ApiStatusError as error:
        if refusal := _REFUSAL.search(error.server_message):
            reason = to_safe_line(refusal[0])
            raise ClusterError(f"the new pods of {target} would be refused: each {reason}") from None
        # Quotas are checked last.
        return quota_errors.is_quota_exceeded(error.server_message)
    return True


def _build_pod(workload: Document) -> Document:
    template = find_template(workload) or {}
    metadata = {key: value_at(template, ("metadata", key)) or {} for key in ("labels", "annotations")}
    spec = template.get("spec") or {}
    # A StatefulSet's containers mount volumes that its template does not have.
    claims = [claim["metadata"]["name"] for claim in value_at(workload, ("spec", "volumeClaimTemplates")) or ()]
    volumes = [volume for volume in spec.get("volumes") or () if volume["name"] not in claims]
    volumes += [{"name": name, "persistentVolumeClaim": {"claimName": name}} for name in claims]
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": metadata | {"generateName": f"{workload['metadata']['name']}-"},
        "spec": spec | {"volumes": volumes},
    }


def _require_laxer_enforcement(context: ApplyContext, target: Reference, warned_level: str) -> None:
    """Checks that the namespace's labels enforce less than the level that the pods violate."""
    labels = _fetch_namespace_labels(context, target.namespace or "")
    if labels.get(ENFORCE_LABEL) in (warned_level, LEVELS[-1]):
        raise ClusterError(
            f"the new pods of {target} would be refused: "
            f"namespace {target.namespace} enforces Pod Security level {labels[ENFORCE_LABEL]}"
        )
    if ENFORCE_LABEL not in labels and _WARN_LABEL not in labels:
        raise ClusterError(
            f"the new pods of {target} violate Pod Security level {warned_level}, and unpend cannot tell whether "
            f"namespace {target.namespace} enforces it; if it only warns, run the fix's commands yourself"
        )


def _fetch_namespace_labels(context: ApplyContext, name: str) -> dict[str, str]:
    """Gives none if the user may not read them."""
    try:
        namespace = context.client.fetch(Reference("v1", "Namespace", None, name))
    except ApiStatusError as error:
        if error.status != HTTPStatus.FORBIDDEN:
            raise
        return {}
    return dict(value_at(namespace, ("metadata", "labels")) or {})
