"""Delivers a fix as a change of a release's values or, where no value reaches the field, by a post-renderer."""

import json
from collections.abc import Iterator
from dataclasses import replace

from unpend.delivery.editing.yaml_format import to_block_yaml
from unpend.delivery.helm import post_renderer, side_effects, verification
from unpend.delivery.helm.command_lines import FORCE_CONFLICTS, HelmUpgrade, format_upgrade
from unpend.delivery.helm.documents import list_changed_fields, name_field
from unpend.delivery.helm.pre_upgrade import build_pre_upgrade_commands
from unpend.delivery.helm.values_edit import with_values_edit
from unpend.delivery.helm.values_search import ValuesSearch
from unpend.delivery.kubectl.command_lines import build_kubectl_commands
from unpend.delivery.kubectl.deliver import with_manager_warnings
from unpend.fixes.proposal import Proposal
from unpend.model.fixes import Change, Delivery
from unpend.model.patches import compute_patch, parse_json_pointer
from unpend.sources.helm.field_owners import is_applied_server_side
from unpend.sources.helm.installation import HelmInstallation
from unpend.sources.helm.manifests import RenderedObjects, list_hook_events
from unpend.sources.helm.values import HelmValues, ValuesOverlay, to_dotted_key
from unpend.text.english import format_list, format_quote
from unpend.text.shell import chain_commands
from unpend.view import ClusterView

_POST_RENDERER_STAYS = (
    "Every later helm upgrade needs this post-renderer too. It replaces one that you already use, so merge the two."
)


class ReleaseUpgrade:
    """The upgrade that makes one fix's changes to the objects of a chart."""

    def __init__(
        self, installation: HelmInstallation, search: ValuesSearch, view: ClusterView, chart_changes: list[Change]
    ) -> None:
        self._installation = installation
        self._renderer = installation.renderer
        self._release = installation.renderer.release
        self._search = search
        self._view = view
        self._chart_changes = chart_changes
        self._desired = verification.build_desired_objects(chart_changes, self._renderer, view.cluster)
        self._drift = verification.describe_release_drift(self._renderer, view.cluster)

    def deliver(self, proposal: Proposal) -> Proposal:
        proposal = replace(proposal, reconciler=str(self._release))
        values = self._search.find_values(self._desired)
        objection = self._object_to_values(proposal, values)
        rendering = self._renderer.baseline | self._desired
        if values is not None and not objection:
            rendering = self._renderer.render(values)
            proposal = self._deliver_as_values(proposal, values)
        elif not self._passes_simulation(proposal, rendering):
            return self._deliver_unproven(proposal)
        elif self._renderer.helm_version < (4, 0) and any(map(list_hook_events, self._desired.values())):
            proposal = self._deliver_as_template_edit(proposal, objection)
        else:
            proposal = self._deliver_as_post_renderer(proposal, objection)
        proposal = proposal.with_side_effects(
            *side_effects.describe_installation(self._installation, self._view.origin.connection),
            *self._describe_overwritten_fields(rendering),
        )
        other_changes = [change for change in proposal.changes if change not in self._chart_changes]
        return with_manager_warnings(proposal, self._view, other_changes)

    def _object_to_values(self, proposal: Proposal, values: HelmValues | None) -> str:
        """A clause on why the fix cannot be given as these values. Empty if it can."""
        changed_fields = (
            field
            for key, desired in self._desired.items()
            for field in list_changed_fields(self._renderer.baseline[key], desired)
        )
        fields = format_list(sorted({str(field[-1]) for field in changed_fields}))
        if values is None:
            return f"No value of chart {self._renderer.chart.name} was found that makes this change of {fields}"
        rendering = self._renderer.render(values)
        if verification.shows_secret(values, rendering, self._desired):
            return f"The value that sets {fields} may hold a secret too, so it is not printed"
        if not self._passes_simulation(proposal, rendering):
            return f"The values that set {fields} change more, and then fail the simulation"
        return ""

    def _passes_simulation(self, proposal: Proposal, rendering: RenderedObjects) -> bool:
        def passes(*, overwrites_drift: bool) -> bool:
            planned = verification.PlannedUpgrade(rendering, self._installation.stored_objects, overwrites_drift)
            return verification.passes_upgrade_simulation(proposal, self._renderer, self._view.cluster, planned)

        if self._drift and self._installation.stored_release:
            return passes(overwrites_drift=True)
        # Unless the release was read, a live field that differs may come from values that the upgrade keeps.
        if self._drift and self._installation.values_files:
            return passes(overwrites_drift=False) and passes(overwrites_drift=True)
        return passes(overwrites_drift=False)

    def _deliver_as_values(self, proposal: Proposal, values: HelmValues) -> Proposal:
        overlay, rendering = self._renderer.build_overlay(values), self._renderer.render(values)
        commands = self._list_commands(proposal, self._plan_upgrade(overlay, rendering))
        proposal = replace(proposal, delivery=Delivery("helm", commands, values))
        if values:
            lead_in = f"In the values of {self._release}:"
            proposal = with_values_edit(proposal, self._installation.values_files, overlay, self._renderer.has_default)
        else:
            lead_in = f"The chart and values of {self._release} already say so, and what runs differs. Upgrade it:"
        if overlay.deleted_keys and not proposal.delivery.diff:
            keys = format_list(map(to_dotted_key, overlay.deleted_keys))
            proposal = proposal.with_side_effects(
                f"In a values file, delete {keys}: helm would pass a null on to the cluster."
            )
        if extra_changes := self._describe_extra_changes(rendering):
            proposal = proposal.with_side_effects(f"These values also change {format_list(extra_changes)}.")
        return replace(proposal, lead_in=lead_in)

    def _describe_extra_changes(self, rendering: RenderedObjects) -> list[str]:
        """Names the objects and fields that the rendering changes, and the fix does not."""
        names = {str(key) for key in self._renderer.list_changed_objects(rendering) if key not in self._desired}
        for key, desired in self._desired.items():
            names.update(
                name_field(path, key) for path in self._search.find_extra_changes(rendering[key], key, desired)
            )
        return sorted(names)

    def _deliver_as_post_renderer(self, proposal: Proposal, objection: str) -> Proposal:
        renderer = self._renderer
        kustomization = post_renderer.build_kustomization(renderer.baseline, self._desired)
        folder = f"post-renderers/{self._release.name}-{proposal.id}"
        setup_commands, program = post_renderer.build_commands(folder, kustomization, renderer.helm_version)
        upgrade = self._plan_upgrade(ValuesOverlay({}), renderer.baseline | self._desired)._replace(program=program)
        for entry in kustomization["patches"]:
            heading = f"The patch of {entry['target']['kind']} {entry['target']['name']}:"
            proposal = proposal.with_extra_block(heading, to_block_yaml(json.loads(entry["patch"])))
        return replace(
            proposal.with_side_effects(_POST_RENDERER_STAYS),
            delivery=Delivery("helm", [*setup_commands, *self._list_commands(proposal, upgrade)]),
            lead_in=f"{objection}. Patch {self._release} with a kustomize post-renderer:",
        )

    def _deliver_as_template_edit(self, proposal: Proposal, objection: str) -> Proposal:
        """The upgrade is not among the commands, since without the edit it would only make the same hook again."""
        renderer = self._renderer
        paths = format_list(format_quote(renderer.template_paths[key]) for key in self._desired)
        for key, desired in self._desired.items():
            patch = list(compute_patch(renderer.baseline[key], desired))
            proposal = proposal.with_extra_block(f"The change of {key}, as a patch:", to_block_yaml(patch))
        commands = self._list_commands(
            proposal, self._plan_upgrade(ValuesOverlay({}), renderer.baseline | self._desired)
        )
        return replace(
            proposal.with_extra_block("Once the template is edited:", chain_commands(commands)).with_side_effects(
                f"Helm 3 gives no hook to a post-renderer, so you must edit the template {paths}."
            ),
            delivery=Delivery("manual"),
            lead_in=f"{objection}.",
        )

    def _deliver_unproven(self, proposal: Proposal) -> Proposal:
        advice = "give all its --values, or --release"
        if self._installation.stored_release:
            advice = "check the chart and its version"
        if self._drift:
            proposal = proposal.with_side_effects(f"The rendered chart differs in {format_list(self._drift)}.")
        commands = chain_commands(build_kubectl_commands(proposal.changes, self._view, proposal.to_revision))
        proposal = proposal.with_extra_block("To change it directly:", commands)
        return replace(
            with_manager_warnings(proposal, self._view, proposal.changes),
            delivery=Delivery("helm"),
            lead_in=f"The chart does not render what {self._release} runs, so no upgrade is proven: {advice}.",
        )

    def _plan_upgrade(self, overlay: ValuesOverlay, rendering: RenderedObjects) -> HelmUpgrade:
        return HelmUpgrade(
            self._release,
            self._installation.chart_reference,
            self._renderer.chart.version,
            overlay,
            self._renderer.user_values,
            self._installation.values_files.paths,
            forces_conflicts=bool(self._find_conflicts(rendering)),
            quoted_keys=self._installation.quoted_keys,
        )

    def _is_server_side(self) -> bool | None:
        """Whether the upgrade applies on the server's side. None if neither the release nor managedFields tell."""
        if stored := self._installation.stored_release:
            return stored.is_server_side
        if self._renderer.helm_version < (4, 0):
            return False
        live_objects = verification.list_live_objects(self._desired, self._view.cluster)
        return next((is_applied_server_side(live) for _, live in live_objects), None)

    def _find_conflicts(self, rendering: RenderedObjects) -> dict[str, str]:
        conflicts = side_effects.find_conflicts(rendering, self._view.cluster, self._chart_changes)
        return conflicts if conflicts and self._is_server_side() else {}

    def _list_commands(self, proposal: Proposal, upgrade: HelmUpgrade) -> list[str]:
        """The commands for all the fix's changes, among which the upgrade takes the place of the chart's."""
        before, after = verification.split_around(proposal.changes, self._chart_changes)
        preparations = []
        for change in self._chart_changes:
            if self._would_stay_behind(change):
                preparations += build_kubectl_commands([change], self._view)
            else:
                preparations += build_pre_upgrade_commands(change, self._view)
        upgrade_command = format_upgrade(upgrade._replace(preparations=preparations), self._view.origin.connection)
        return [
            *build_kubectl_commands(before, self._view),
            upgrade_command,
            *build_kubectl_commands(after, self._view),
        ]

    def _would_stay_behind(self, change: Change) -> bool:
        """Whether the change removes a field that the upgrade is known to leave in place.

        Unless it applies on the server's side, Helm removes only what the last deployed revision had.
        """
        stored = self._installation.stored_release
        return (
            _removes_field(change) and stored is not None and stored.status != "deployed" and not stored.is_server_side
        )

    def _describe_overwritten_fields(self, rendering: RenderedObjects) -> Iterator[str]:
        """Yields what the upgrade changes although the fix does not ask for it. No field is named twice."""
        told = {
            name_field(parse_json_pointer(operation["path"]), self._renderer.key_of(change.object))
            for change in self._chart_changes
            for operation in change.patch or ()
        }
        if conflicts := self._find_conflicts(rendering):
            yield side_effects.describe_forced_conflicts(conflicts)
        stored = self._installation.stored_release
        edits = [name for name in side_effects.list_chart_edits(self._installation) if name not in told]
        if stored and edits:
            yield (
                f"The upgrade also changes {format_list(edits)}, which revision {stored.revision} has otherwise. "
                "The chart or a values file was edited since, or the release uses a post-renderer or lookups."
            )
        if drift := [name for name in self._drift if name not in (*conflicts, *edits)]:
            opening = "The upgrade overwrites" if stored else "Values that were not given may explain"
            yield f"{opening} what differs from the rendered chart: {format_list(drift)}."
        if self._drift and self._is_server_side() is None:
            yield f"If someone edited that directly, Helm 4 may fail with a conflict. Then add {FORCE_CONFLICTS}."
        if not stored and any(map(_removes_field, self._chart_changes)) and not self._is_server_side():
            yield "Helm 3 does not remove a field that a failed upgrade added. If it stays, remove it with kubectl."


def _removes_field(change: Change) -> bool:
    return change.action == "patch" and any(operation["op"] == "remove" for operation in change.patch or ())
