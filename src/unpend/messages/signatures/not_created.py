"""What a controller reports when the API server refuses to create its pod."""

from unpend.messages.signatures.inner_causes.inner_cause import Facts
from unpend.messages.signatures.patterns import CAUSE, GAP, NAME, QUOTE, quoted
from unpend.messages.signatures.signature import Signature
from unpend.text.english import format_list

# A pod that is refused may have no name yet.
_ANY_NAME = rf"{QUOTE}(?:{NAME})?{QUOTE}"


def _describe_quota_usage(facts: Facts) -> Facts:
    requested, used, limited = (_parse_amounts(facts[name]) for name in ("requested", "used", "limited"))
    figures = (
        f"{resource} ({used.get(resource, 0)} of {limited.get(resource, '?')} is used, and it needs {amount})"
        for resource, amount in requested.items()
    )
    return {"usage": format_list(figures)}


def _describe_demands(facts: Facts) -> Facts:
    """Reads `limits.cpu for: app,log; limits.memory for: app`. An older server names no containers."""
    entries = [entry.partition(" for: ") for entry in facts["cause"].split("; ")]
    demands = format_list(name for name, _, _ in entries)
    containers = sorted({name for _, _, names in entries for name in names.split(",") if name})
    if not containers:
        return {"demands": demands}
    noun, verb = ("container", "does") if len(containers) == 1 else ("containers", "do")
    return {"demands": f"{demands}, and {noun} {format_list(containers)} {verb} not"}


def _parse_amounts(text: str) -> dict[str, str]:
    """Reads `cpu=1,memory=2Gi`."""
    pairs = (pair.partition("=") for pair in text.rstrip(".,").split(","))
    return {resource: amount for resource, _, amount in pairs}


# Any refusal that has no form of its own.
OTHER_REFUSAL = Signature(
    topic="admission",
    source="controller",
    code="admission",
    cause_code="admission-refused",
    keywords=("is forbidden",),
    # A user's own lack of rights is worded alike, and keeps no pod from running.
    pattern=rf"\bpods? {_ANY_NAME} is forbidden: (?!User ){CAUSE}",
    sample='Error creating: pods "web-1" is forbidden: may not reference secrets',
    verdict="not-created",
    meaning="the API server refuses it: {cause}",
    brief="the API server refuses its pods",
    advice="Remove the cause that the message gives. The controller keeps trying by itself.",
)
_INVALID = OTHER_REFUSAL._replace(
    cause_code="invalid-spec",
    keywords=("is invalid",),
    pattern=rf"\b(?:Pods?|Job\.batch|PersistentVolumeClaim) {_ANY_NAME} is invalid: {CAUSE}",
    sample='Error creating: Pod "web-1" is invalid: spec.containers[0].image: Required value',
    brief="its pod template is invalid",
    advice="Correct that field. If the template does not set it, a mutating webhook or a LimitRange does.",
)


def _build_invalid_pattern(problem: str) -> str:
    return rf"\b(?:Pods?|Job\.batch) {_ANY_NAME} is invalid: (?P<cause>{GAP}(?:{problem}).*)"


SIGNATURES = (
    Signature(
        topic="quota",
        source="controller",
        code="quota",
        cause_code="quota-exceeded",
        keywords=("exceeded quota",),
        pattern=rf"exceeded quota: (?P<quota>{NAME}), requested: (?P<requested>\S+), used: (?P<used>\S+), "
        r"limited: (?P<limited>[^\s\"'`\\]+)",
        sample='pods "web-1" is forbidden: exceeded quota: team, requested: cpu=1, used: cpu=2, limited: cpu=2',
        verdict="not-created",
        meaning="quota {quota} has no room in {usage}",
        brief="quota {quota} is used up",
        advice="Raise the quota, ask for less, or end other pods in the namespace.",
        likely_cause="If this is a rollout, the old pods still count while the new one is made.",
        derive=_describe_quota_usage,
    ),
    Signature(
        topic="quota-unspecified",
        source="controller",
        code="quota",
        cause_code="quota-needs-resources",
        keywords=("failed quota",),
        pattern=rf"failed quota: (?P<quota>{NAME}): must specify {CAUSE}",
        sample='pods "web-1" is forbidden: failed quota: team: must specify limits.cpu for: app',
        verdict="not-created",
        meaning="quota {quota} requires every container to set {demands}",
        derive=_describe_demands,
        brief="quota {quota} requires requests or limits",
        advice="Set those values in the pod template, or give the namespace a LimitRange with defaults.",
        likely_cause="If the main container sets them, a sidecar or an init container does not.",
    ),
    OTHER_REFUSAL._replace(
        topic="quota-other",
        code="quota",
        cause_code="quota-needed-for-priority",
        keywords=("insufficient quota to match",),
        pattern=r"(?P<cause>insufficient quota to match.*)",
        sample="Error creating: insufficient quota to match these scopes: [{PriorityClass In [system-node-critical "
        "system-cluster-critical]}]",
        brief="its priority class needs a quota in this namespace",
        advice="Create a ResourceQuota in the namespace whose scopeSelector names that PriorityClass, as GKE demands "
        "outside kube-system. Or use another priorityClassName.",
    ),
    OTHER_REFUSAL._replace(
        topic="quota-other",
        code="quota",
        cause_code="quota-not-counted",
        keywords=("status unknown for quota",),
        pattern=r"(?P<cause>status unknown for quota.*)",
        sample='pods "web-1" is forbidden: status unknown for quota: team, resources: cpu',
        brief="a quota's usage has not been counted",
        advice="This passes in seconds for a new quota. If it lasts, check kube-controller-manager, which an "
        "unavailable APIService can hold up.",
    ),
    # The same as the first row, with its figures cut off.
    OTHER_REFUSAL._replace(
        topic="quota-other",
        code="quota",
        cause_code="quota-exceeded",
        keywords=("exceeded quota",),
        pattern=rf"(?P<cause>exceeded quota: (?P<quota>{NAME}).*)",
        sample='pods "web-1" is forbidden: exceeded quota: team, requested: cpu=1',
        brief="quota {quota} is used up",
        advice="Raise the quota, ask for less, or end other pods in the namespace.",
    ),
    OTHER_REFUSAL._replace(
        topic="service-account",
        cause_code="service-account-missing",
        keywords=("looking up service account",),
        pattern=rf"error looking up service account (?P<namespace>[\w.-]{{1,253}})/{NAME}: "
        rf"serviceaccounts? {quoted('name')} not found",
        sample='pods "web-1" is forbidden: error looking up service account shop/web: serviceaccount "web" not found',
        meaning="its ServiceAccount {name} does not exist in namespace {namespace}",
        brief="ServiceAccount {name} does not exist",
        advice="Create the ServiceAccount {name} in namespace {namespace}, or correct serviceAccountName.",
        shared_cause="ServiceAccount {namespace}/{name} does not exist.",
    ),
    OTHER_REFUSAL._replace(
        cause_code="service-account-no-token",
        keywords=("no api token found",),
        pattern=rf"No API token found for service account {quoted('name')}",
        sample='Error creating: No API token found for service account "default", retry after the token is '
        "automatically created and added to the service account",
        meaning="its ServiceAccount {name} has no token",
        brief="ServiceAccount {name} has no token",
        advice="Check that kube-controller-manager runs, with --service-account-private-key-file.",
    ),
    OTHER_REFUSAL._replace(
        cause_code="priority-class-missing",
        keywords=("no priorityclass with name",),
        pattern=rf"no PriorityClass with name {quoted('name')} was found",
        sample='pods "web-1" is forbidden: no PriorityClass with name high was found',
        meaning="its PriorityClass {name} does not exist",
        brief="PriorityClass {name} does not exist",
        advice="Create the PriorityClass {name}, or correct priorityClassName.",
        shared_cause="PriorityClass {name} does not exist.",
    ),
    OTHER_REFUSAL._replace(
        cause_code="priority-mismatch",
        keywords=("must not be provided in pod spec",),
        pattern=r"(?P<cause>the (?:integer value of priority|string value of PreemptionPolicy) .*)",
        sample='pods "web-1" is forbidden: the integer value of priority (0) must not be provided in pod spec; '
        "priority admission controller computed 1000 from the given PriorityClass name",
        brief="it sets a priority that its class does not have",
        advice="Remove priority and preemptionPolicy from the pod, and keep priorityClassName. A webhook that changes "
        "the class must clear them too.",
    ),
    OTHER_REFUSAL._replace(
        cause_code="runtime-class-missing",
        keywords=("runtimeclass",),
        pattern=rf"pod rejected: RuntimeClass {quoted('name')} not found",
        sample='pods "web-1" is forbidden: pod rejected: RuntimeClass "nvidia" not found',
        meaning="its RuntimeClass {name} does not exist",
        brief="RuntimeClass {name} does not exist",
        advice="Create the RuntimeClass {name}, or remove runtimeClassName.",
        shared_cause="RuntimeClass {name} does not exist.",
    ),
    OTHER_REFUSAL._replace(
        cause_code="namespace-terminating",
        keywords=("because it is being terminated",),
        pattern=rf"unable to create new content in namespace {quoted('name')} because it is being terminated",
        sample='pods "web-1" is forbidden: unable to create new content in namespace shop because it is being '
        "terminated",
        meaning="namespace {name} is being deleted",
        brief="namespace {name} is being deleted",
        advice="That cannot be undone: wait until it is gone, then create it again. If it stays, its status.conditions "
        "name the finalizer or API that holds it.",
        shared_cause="Namespace {name} is being deleted.",
    ),
    OTHER_REFUSAL._replace(
        cause_code="limit-range",
        keywords=("usage per", "ratio per"),
        pattern=r"(?P<cause>(?:m(?:ax|in)imum [\w./-]{1,100} usage|\b\w{1,32} max limit to request ratio) "
        r"per (?:Container|Pod|PersistentVolumeClaim) is .*)",
        sample='pods "web-1" is forbidden: maximum cpu usage per Container is 1, but limit is 2',
        brief="a LimitRange refuses its requests or limits",
        advice="Bring its requests and limits within the namespace's LimitRange, or widen that. Injected sidecars "
        "count too.",
    ),
    OTHER_REFUSAL._replace(
        cause_code="namespace-placement-rule",
        keywords=("namespace node label selector", "namespace whitelist", "project node label selector"),
        pattern=r"(?P<cause>pod (?:node label selector (?:labels )?conflicts? with its|tolerations \(possibly).*)",
        sample='pods "web-1" is forbidden: pod node label selector conflicts with its namespace node label selector',
        brief="its namespace forbids its selector or tolerations",
        advice="Change the pod's nodeSelector or tolerations, or the namespace's annotation that limits them "
        "(scheduler.alpha.kubernetes.io/ or openshift.io/node-selector).",
    ),
    OTHER_REFUSAL._replace(
        cause_code="owner-reference-forbidden",
        keywords=("cannot set blockownerdeletion",),
        pattern=r"(?P<cause>cannot set blockOwnerDeletion if an ownerReference.*)",
        sample='pods "web-1" is forbidden: cannot set blockOwnerDeletion if an ownerReference refers to a resource you '
        "can't set finalizers on",
        brief="its operator lacks a right on finalizers",
        advice="Give the operator's role the verb update on the finalizers subresource of the owner's kind.",
    ),
    OTHER_REFUSAL._replace(
        cause_code="admission-timeout",
        keywords=("request did not complete within",),
        pattern=r"(?:Error creating|failed error): (?P<cause>Timeout: request did not complete within.*)",
        sample="Error creating: Timeout: request did not complete within requested timeout - context deadline exceeded",
        brief="the API server times out on its pods",
        advice="Usually a webhook does not answer. List the Mutating- and ValidatingWebhookConfigurations that cover "
        "pods, and check the Service of each.",
    ),
    _INVALID._replace(
        cause_code="request-above-limit",
        pattern=_build_invalid_pattern(r"must be less than or equal to \S{1,100} limit"),
        sample='Pod "web-1" is invalid: spec.containers[0].resources.requests: Invalid value: "2": must be less than '
        "or equal to cpu limit of 500m",
        brief="a request is above its limit",
        advice="Set a limit that is at least the request. If the template has none, this one is the default of a "
        "LimitRange.",
    ),
    _INVALID._replace(
        cause_code="mount-without-volume",
        pattern=_build_invalid_pattern(r"volumeMounts\[[0-9]{1,4}\]\.name: Not found"),
        sample='Pod "db-0" is invalid: spec.containers[0].volumeMounts[0].name: Not found: "data"',
        brief="it mounts a volume that it does not declare",
        advice="Add a volume or a volumeClaimTemplate of that name, or correct the name in volumeMounts.",
    ),
    _INVALID._replace(
        cause_code="name-too-long",
        pattern=_build_invalid_pattern("must be no more than 63 (?:characters|bytes)"),
        sample='Pod "db-0" is invalid: metadata.labels: Invalid value: '
        '"orders-europe-west-production-postgresql-read-replicas-7c9d8f6b54": must be no more than 63 characters',
        brief="a name or label is longer than 63 characters",
        advice="Shorten it. A StatefulSet's name may have 52 characters, because a label adds a hash to it.",
    ),
    _INVALID._replace(
        cause_code="privileged-disallowed",
        pattern=_build_invalid_pattern("privileged: Forbidden: disallowed by cluster policy"),
        sample='Pod "agent-1" is invalid: spec.containers[0].securityContext.privileged: Forbidden: disallowed by '
        "cluster policy",
        brief="the cluster allows no privileged container",
        advice="Remove privileged: true, or start the API server with --allow-privileged=true.",
    ),
    _INVALID,
    OTHER_REFUSAL,
)
# These openings are also put before most of the messages above, so they are the last to be tried.
GENERAL_SIGNATURES = (
    OTHER_REFUSAL._replace(
        keywords=("error creating: ", "in statefulset"),
        pattern=r"(?:\bError creating|create (?:Claim \S{1,512} for )?Pod \S{1,253} in StatefulSet \S{1,253} "
        r"failed error): (?P<cause>.+)",
        sample="create Pod db-0 in StatefulSet db failed error: The POST operation against Pod could not be completed "
        "at this time, please try again.",
        resembles_prose=True,
    ),
)
