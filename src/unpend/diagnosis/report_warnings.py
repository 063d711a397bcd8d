"""Warnings about the whole report: what was not seen, and which rules were used."""

from collections.abc import Iterator

from unpend.diagnosis.findings import Finding
from unpend.diagnosis.setting import Setting
from unpend.diagnosis.targets import QueryTarget
from unpend.model.kinds import REQUIRED_KINDS
from unpend.model.meta import Namespace
from unpend.model.objects.pods import Pod
from unpend.text.english import format_list, upper_first


def list_report_warnings(setting: Setting, target: QueryTarget, findings: list[Finding]) -> Iterator[str]:
    cluster = setting.cluster
    yield from cluster.inventory.warnings
    yield from setting.fleet.definitions.warnings if setting.fleet else ()
    release, rules = cluster.kube_version, cluster.kube_version.nearest_supported
    if cluster.detected_version is None and cluster.nodes and not setting.imagined:
        yield f"The cluster's version is not known, so the rules of {release} were used. Set it with --kube-version."
    elif rules != release:
        side = "oldest" if release < rules else "newest"
        yield f"Kubernetes {release} was judged by the rules of 1.{rules.minor}, the {side} that unpend knows."
    by_cause: dict[tuple[str, str], list[str]] = {}
    for kind, gap in cluster.inventory.unread_kinds.items():
        before, resource, after = gap.cause.partition(REQUIRED_KINDS[kind].resource)
        by_cause.setdefault((before, after), []).append(resource)
    for (before, after), resources in by_cause.items():
        yield upper_first(
            f"{before}{format_list(resources, len(resources))}{after}. A verdict that depends on them is unknown."
        )
    if (
        not setting.imagined
        and not cluster.pods
        and not cluster.why_unread(Pod)
        and (cause := cluster.why_unread_or_omitted(Pod))
    ):
        yield upper_first(f"{cause}.")
    if target.namespace and not findings and _is_absent(setting, target.namespace):
        yield f"{'There is no' if setting.live else 'The dump holds nothing of'} namespace {target.namespace}."
    if disagreeing := [found.subject.full_name for found in findings if found.disagrees]:
        yield f"The scheduler's recorded message disagrees with the simulation for {format_list(disagreeing, 3)}."


def _is_absent(setting: Setting, namespace: str) -> bool:
    cluster = setting.cluster
    if cluster.get(Namespace, namespace) or (setting.live and cluster.why_unread(Namespace)):
        return False
    return not any(pod.namespace == namespace for pod in cluster.pods)
