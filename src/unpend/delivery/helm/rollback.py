"""Delivers the rollback of a workload as the rollback of its release.

Helm numbers the revisions of a release on its own, so the workload's number is of no use to it. The right revision is
found by its manifest, which must hold the pod template that the fix restores.
"""

import shlex
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from unpend.cluster.cluster import Cluster
from unpend.delivery.helm import side_effects
from unpend.delivery.helm.command_lines import FORCE_CONFLICTS
from unpend.delivery.helm.documents import is_contained, merge_three_way
from unpend.delivery.helm.verification import split_around
from unpend.delivery.kubectl.command_lines import build_kubectl_commands
from unpend.errors import InputError
from unpend.fixes.plans import collect_patch
from unpend.fixes.proposal import Proposal
from unpend.model.connection_flags import ConnectionFlags
from unpend.model.documents import to_document
from unpend.model.fixes import Change, Delivery, Risk, max_risk, reference_to
from unpend.model.patches import apply_patch, compute_patch, parse_json_pointer, value_at
from unpend.sources.helm.comparison import find_differing_paths, flatten_for_comparison
from unpend.sources.helm.field_owners import is_applied_server_side
from unpend.sources.helm.history import read_release_history
from unpend.sources.helm.manifests import RenderedObjectKey, RenderedObjects
from unpend.sources.helm.releases import HelmRelease
from unpend.sources.helm.stored_release import read_stored_objects, read_stored_release
from unpend.text.english import format_list
from unpend.view import ClusterView

# As many as Helm keeps by default. Each takes a run of helm.
_MAX_REVISIONS_READ = 10
_TEMPLATE = ("spec", "template")
_POD_SPEC = (*_TEMPLATE, "spec")
_REPLICAS = ("spec", "replicas")
_RESOURCE_POLICY = ("metadata", "annotations", "helm.sh/resource-policy")
_KINDS_THAT_HOLD_DATA = ("PersistentVolumeClaim", "PersistentVolume", "Namespace", "CustomResourceDefinition")


def deliver_helm_rollback(proposal: Proposal, release: HelmRelease, view: ClusterView) -> Proposal | None:
    """Returns None unless the history of a live release shows the revision to go back to."""
    if not view.origin.is_live:
        return None
    with suppress(InputError):
        return _ReleaseRollback(proposal, release, view).deliver()
    return None


def _list_revisions(_cluster: Cluster, release: HelmRelease, connection: ConnectionFlags) -> list[int]:
    """The last revision whatever became of it, and then the earlier ones that did not fail, newest first."""
    revisions = read_release_history(release.name, release.namespace, connection).revisions
    earlier = [row for row in revisions[:-1] if row.status in ("deployed", "superseded")]
    return [row.revision for row in (*revisions[-1:], *reversed(earlier))][:_MAX_REVISIONS_READ]


def _read_objects(_cluster: Cluster, release: HelmRelease, revision: int, flags: ConnectionFlags) -> RenderedObjects:
    return read_stored_objects(release, flags, revision)


def _describe_deletions(deleted: list[RenderedObjectKey]) -> Iterator[str]:
    if holders := [str(key) for key in deleted if key.kind in _KINDS_THAT_HOLD_DATA]:
        yield f"It deletes {format_list(holders)}, with the data there. Make sure of a backup first."
    if others := [str(key) for key in deleted if key.kind not in _KINDS_THAT_HOLD_DATA]:
        yield f"It deletes {format_list(others)}, which a later revision added."


class _ReleaseRollback:
    """The search for the revision of a release that makes one fix."""

    def __init__(self, proposal: Proposal, release: HelmRelease, view: ClusterView) -> None:
        subject = proposal.subject
        self._proposal = proposal
        self._release = release
        self._view = view
        self._connection = view.origin.connection
        self._key = RenderedObjectKey(subject.kind, subject.namespace, subject.name)
        self._live = to_document(subject)
        self._restored = apply_patch(self._live, collect_patch(proposal.changes, subject))

    def deliver(self) -> Proposal | None:
        revisions = self._view.cluster.cached(_list_revisions, self._release, self._connection)
        if not revisions:
            return None
        last = self._read_revision(revisions[0])
        if self._is_direct_edit(last):
            return self._deliver_by_kubectl()
        for revision in revisions[1:]:
            target = self._read_revision(revision)
            if self._restores_template(last, target) and self._fits_replicas(target):
                return self._deliver_revision(revision, last, target)
        return None

    def _read_revision(self, revision: int) -> RenderedObjects:
        return self._view.cluster.cached(_read_objects, self._release, revision, self._connection)

    def _get_template(self, objects: RenderedObjects) -> Any:  # noqa: ANN401
        return value_at(objects.get(self._key), _TEMPLATE)

    def _is_direct_edit(self, last: RenderedObjects) -> bool:
        template = self._get_template(last)
        if not is_contained(template, value_at(self._restored, _TEMPLATE)):
            return False
        return not is_contained(template, value_at(self._live, _TEMPLATE))

    def _restores_template(self, last: RenderedObjects, target: RenderedObjects) -> bool:
        """Whether the target agrees with the earlier template, and Helm would add and remove all that the fix does."""
        template, current = self._get_template(target), value_at(self._live, _TEMPLATE)
        earlier = value_at(self._restored, _TEMPLATE)
        if not template or not is_contained(template, earlier):
            return False
        result = merge_three_way(self._get_template(last), template, current)
        if not find_differing_paths(current, result):
            return False
        # The template's annotations are left aside, since `kubectl rollout restart` writes one.
        for operation in compute_patch(current.get("spec"), earlier.get("spec"), ("spec",)):
            path = parse_json_pointer(operation["path"])
            now, wanted, made = (flatten_for_comparison(value_at(side, path)) for side in (current, earlier, result))
            # The server chooses the pull policy by the image's tag.
            if made == now != wanted and path[-1] != "imagePullPolicy":
                return False
        return True

    def _fits_replicas(self, target: RenderedObjects) -> bool:
        """The fix was simulated with today's count, and the revision may have another."""
        replicas = value_at(target[self._key], _REPLICAS)
        if replicas is None or replicas <= self._live["spec"].get("replicas", 1):
            return True
        scaling = [{"op": "add", "path": "/spec/replicas", "value": replicas}]
        subject = reference_to(self._proposal.subject)
        return self._proposal.passes_simulation([*self._proposal.changes, Change("patch", subject, scaling)])

    def _deliver_by_kubectl(self) -> Proposal:
        """It restores what the release has, so Helm will not undo it."""
        proposal = self._proposal
        if is_applied_server_side(proposal.subject):
            proposal = proposal.with_side_effects(
                f"Helm 4 has lost the edited fields, so an upgrade that changes them will need {FORCE_CONFLICTS}."
            )
        return replace(
            proposal,
            delivery=Delivery("kubectl", build_kubectl_commands(proposal.changes, self._view, proposal.to_revision)),
            lead_in=f"The change was not made through {self._release}, which still has the earlier template:",
        )

    def _deliver_revision(self, revision: int, last: RenderedObjects, target: RenderedObjects) -> Proposal:
        proposal, release, view = self._proposal, self._release, self._view
        deleted = [key for key in last if key not in target and value_at(last[key], _RESOURCE_POLICY) != "keep"]
        notes = [*_describe_deletions(deleted), *self._describe_other_changes(revision, last, target)]
        words = ["helm", "rollback", release.name, str(revision), *release.build_connection_flags(self._connection)]
        installed, restored = (read_stored_release(release, self._connection, number) for number in (None, revision))
        if installed.version != restored.version:
            notes.append(f"It moves the chart from {installed.version} back to {restored.version}.")
        if installed.status.startswith("pending"):
            notes.append(f"{release} is {installed.status}. First stop any helm that still works on it.")
        conflicts = side_effects.find_conflicts(target, view.cluster, ())
        if conflicts and restored.is_server_side:
            words.append(FORCE_CONFLICTS)
            notes.append(side_effects.describe_forced_conflicts(conflicts))
        notes.append("Correct your chart or values too, or the next upgrade brings the change back.")

        subject = reference_to(proposal.subject)
        own_changes = [change for change in proposal.changes if change.object == subject]
        before, after = (
            build_kubectl_commands(changes, view) for changes in split_around(proposal.changes, own_changes)
        )
        return replace(
            proposal.with_side_effects(*notes),
            delivery=Delivery("helm", [*before, shlex.join(words), *after]),
            lead_in=f"Revision {revision} of {release} holds that template:",
            reconciler=str(release),
            risk=max_risk(proposal.risk, self._judge_risk(deleted, last, target)),
        )

    def _judge_risk(self, deleted: list[RenderedObjectKey], last: RenderedObjects, target: RenderedObjects) -> Risk:
        """Of all that goes back, only this workload was simulated."""
        if any(key.kind in _KINDS_THAT_HOLD_DATA for key in deleted):
            return "high"
        restarts_others = any(
            find_differing_paths(value_at(last.get(key), _POD_SPEC), value_at(target[key], _POD_SPEC))
            for key in target
            if key != self._key
        )
        return "medium" if deleted or restarts_others else "low"

    def _describe_other_changes(self, revision: int, last: RenderedObjects, target: RenderedObjects) -> Iterator[str]:
        names = []
        for key in target:
            differing = find_differing_paths(last.get(key), target.get(key))
            # The fix tells of the template itself, and the labels of every object follow the chart's version.
            told = {_TEMPLATE, ("metadata", "labels")} if key == self._key else {("metadata", "labels")}
            names += side_effects.name_differences(key, last, target, {path for path in differing if path[:2] in told})
        if names:
            yield f"The whole release goes back to its revision {revision}, which also changes {format_list(names)}."
