"""Delivers a fix as a change of a release's values or, where no value reaches the field, by a post-renderer."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import takewhile

import msgspec
from msgspec.structs import replace

from unpend.cluster.cluster import Cluster
from unpend.delivery.config_files import ConfigFiles
from unpend.delivery.editing.yaml_format import to_block_yaml
from unpend.delivery.helm import upgrade_commands, verification
from unpend.delivery.helm.installation import HelmInstallation, load_helm_installation
from unpend.delivery.helm.values_search import ValuesSearch
from unpend.delivery.kubectl import command_lines
from unpend.delivery.kubectl.deliver import with_manager_warnings, with_side_effects
from unpend.errors import InputError
from unpend.fixes.proposal import Proposal
from unpend.model.connection_flags import ConnectionFlags
from unpend.model.fixes import Change, Delivery, reference_to
from unpend.model.patches import compute_patch, parse_json_pointer
from unpend.sources.formats.content import make_printable
from unpend.sources.helm.comparison import ObjectDocument, truncate_to_field
from unpend.sources.helm.releases import HelmRelease, find_helm_release, read_release_metadata
from unpend.sources.helm.renderer import ChartRenderer, RenderedObjectKey, RenderedObjects, fetch_chart
from unpend.sources.helm.values import HelmValues, ValuesOverlay, to_dotted_key
from unpend.view import ClusterView

_MOST_NAMES = 5
_POST_RENDERER_STAYS = (
    "Every later helm upgrade needs this post-renderer too. It replaces one that you already use, so merge the two."
)


def deliver_with_chart(
    proposals: Sequence[Proposal], view: ClusterView, places: ConfigFiles, access: ConnectionFlags
) -> list[Proposal | None]:
    """None for each fix that changes nothing of the chart's."""
    subject = proposals[0].subject
    owner = find_helm_release(view.cluster, subject)
    name = places.release or (owner.name if owner else subject.metadata.labels.get("app.kubernetes.io/instance"))
    if not name or (owner and owner.name != name):
        return [None] * len(proposals)
    release = HelmRelease(name, owner.namespace if owner else subject.namespace)
    if not re.fullmatch(r"[a-z0-9][-a-z0-9.]*", name):
        raise InputError(f"{make_printable(name)} is not a name that a Helm release can have")
    # With a dump, --release only gives the name.
    places = places if view.origin.is_live else replace(places, release=None)
    access = replace(access, context=view.origin.context or access.context)
    how, tracer = view.cluster.cached(_prepared, release, places, access)
    if read_release_metadata(subject) and how.renderer.key_of(reference_to(subject)) not in how.renderer.baseline:
        missing = make_printable(f"chart {how.renderer.chart.name} does not render {subject.kind} {subject.name}")
        raise InputError(f"{missing}; is it the release's chart, and are its values given (--values, --release)?")
    return [_Route(how, tracer, view, access).deliver(proposal) for proposal in proposals]


def find_proven_overlay(
    proposal: Proposal, view: ClusterView, chart: tuple[str, str | None], release: HelmRelease, values: HelmValues
) -> ValuesOverlay | None:
    cluster = view.cluster
    tracer = cluster.cached(_tracer, *chart, release, msgspec.json.encode(values))
    renderer = tracer.renderer
    overlay = tracer.find_values(
        verification.build_desired_objects(
            verification.list_chart_changes(proposal, renderer, cluster), renderer, cluster
        )
    )
    if overlay and verification.passes_upgrade_simulation(
        proposal, renderer, cluster, renderer.render(overlay), drift=True
    ):
        return renderer.build_overlay(overlay)
    return None


def _prepared(
    cluster: Cluster, release: HelmRelease, places: ConfigFiles, access: ConnectionFlags
) -> tuple[HelmInstallation, ValuesSearch]:
    how = load_helm_installation(release, cluster, places, access)
    return how, ValuesSearch(how.renderer)


def _tracer(cluster: Cluster, chart: str, version: str | None, release: HelmRelease, values: bytes) -> ValuesSearch:
    return ValuesSearch(
        ChartRenderer(fetch_chart(chart, version), release, msgspec.json.decode(values), cluster.kube_version)
    )


class _Route:
    def __init__(self, how: HelmInstallation, tracer: ValuesSearch, view: ClusterView, access: ConnectionFlags) -> None:
        self._how, self._tracer, self._renderer = how, tracer, how.renderer
        self._view, self._access, self._cluster = view, access, view.cluster

    def deliver(self, proposal: Proposal) -> Proposal | None:
        renderer = self._renderer
        if not (ours := verification.list_chart_changes(proposal, renderer, self._cluster)):
            return None
        proposal = replace(proposal, reconciler=str(renderer.release))
        goals = verification.build_desired_objects(ours, renderer, self._cluster)
        overlay = self._tracer.find_values(goals)
        if overlay is not None and self._works(proposal, renderer.render(overlay)):
            proposal = self._by_values(proposal, ours, goals, overlay)
        elif self._works(proposal, renderer.baseline | goals):
            proposal = self._by_post_renderer(proposal, ours, goals, traced=overlay is not None)
        else:
            return self._unproven(proposal)
        others = [change for change in proposal.fix.changes if change not in ours]
        return with_manager_warnings(with_side_effects(proposal, *self._cautions()), self._view, others)

    def _works(self, proposal: Proposal, rendering: RenderedObjects) -> bool:
        """Unless the release was read, a live field that differs may come from values that the upgrade reuses."""
        drifts = [True] if self._how.stored_release else [False, True] if self._how.values_files else [False]
        if not verification.describe_release_drift(self._renderer, self._cluster):
            drifts = [False]
        return all(
            verification.passes_upgrade_simulation(proposal, self._renderer, self._cluster, rendering, drift=one)
            for one in drifts
        )

    def _by_values(
        self,
        proposal: Proposal,
        ours: list[Change],
        goals: dict[RenderedObjectKey, ObjectDocument],
        overlay: HelmValues,
    ) -> Proposal:
        how, release = self._how, self._renderer.release
        where, diff, change = f"In the values of {release}:", None, self._renderer.build_overlay(overlay)
        if not overlay:
            where = f"The chart and values of {release} already say so, and what runs differs. Upgrade it:"
        elif how.values_files:
            try:
                edit, diff = how.values_files.build_edit(change, self._renderer.has_default)
                proposal = replace(proposal, edits=[edit] if diff else [])
            except InputError as error:
                proposal = with_side_effects(proposal, f"Change the values yourself: {error}.")
        if change.deleted_keys and not diff:
            keys = _listed([to_dotted_key(key) for key in change.deleted_keys])
            proposal = with_side_effects(
                proposal, f"In a values file, delete {keys}: helm would pass a null on to the cluster."
            )
        upgrade = upgrade_commands.build_upgrade_command(how, change, self._access)
        delivery = Delivery("helm", self._around(proposal, ours, [], upgrade), overlay, diff or None)
        proposal = replace(proposal, fix=replace(proposal.fix, delivery=delivery), lead_in=where)
        rendering = self._renderer.render(overlay)
        also = {str(one) for one in self._renderer.list_changed_objects(rendering) if one not in goals}
        for target, goal in goals.items():
            for path in self._tracer.find_extra_changes(rendering[target], target, goal):
                field = list(takewhile(lambda step: step != "-", truncate_to_field(path)))
                container = f"container {field[-2]} of " if field[-3:-2] in (["containers"], ["initContainers"]) else ""
                also.add(f"{field[-1]} of {container}{target}")
        return with_side_effects(proposal, f"These values also change {_listed(sorted(also))}.") if also else proposal

    def _by_post_renderer(
        self, proposal: Proposal, ours: list[Change], goals: dict[RenderedObjectKey, ObjectDocument], *, traced: bool
    ) -> Proposal:
        renderer = self._renderer
        patches = upgrade_commands.build_post_renderer_kustomization(renderer, goals)
        folder = f"post-renderers/{renderer.release.name}-{proposal.fix.id}"
        writes, start = upgrade_commands.build_post_renderer_commands(folder, patches, renderer.helm_version)
        upgrade = upgrade_commands.build_upgrade_command(self._how, ValuesOverlay({}), self._access, start)
        operations = (one for target, goal in goals.items() for one in compute_patch(renderer.baseline[target], goal))
        fields = _listed(sorted({str(truncate_to_field(parse_json_pointer(one["path"]))[-1]) for one in operations}))
        cause = (
            f"The values that set {fields} change more, and then fail the simulation"
            if traced
            else f"No value of chart {renderer.chart.name} was found that makes this change of {fields}"
        )
        shown = [(f"The patch of {one['target']['kind']} {one['target']['name']}:", one) for one in patches["patches"]]
        proposal = replace(
            proposal,
            fix=replace(proposal.fix, delivery=Delivery("helm", self._around(proposal, ours, writes, upgrade))),
            lead_in=f"{cause}. Patch {renderer.release} with a kustomize post-renderer:",
            extra_blocks=(
                *proposal.extra_blocks,
                *((heading, to_block_yaml(json.loads(one["patch"]))) for heading, one in shown),
            ),
        )
        return with_side_effects(proposal, _POST_RENDERER_STAYS)

    def _unproven(self, proposal: Proposal) -> Proposal:
        remedy = (
            "check the chart and its version" if self._how.stored_release else "give all its --values, or --release"
        )
        direct = "\n".join(command_lines.build_kubectl_commands(proposal.fix.changes, self._view, self._access))
        return replace(
            with_side_effects(
                replace(proposal, fix=replace(proposal.fix, delivery=Delivery("helm"))), *self._cautions()
            ),
            lead_in=f"The chart does not render what {self._renderer.release} runs, so no upgrade is proven: {remedy}.",
            extra_blocks=(
                *proposal.extra_blocks,
                ("To change it directly, which the next helm upgrade may undo:", direct),
            ),
        )

    def _around(self, proposal: Proposal, ours: list[Change], first: list[str], upgrade: str) -> list[str]:
        """The upgrade takes the place of the release's changes among the others."""
        changes, view, access = proposal.fix.changes, self._view, self._access
        at = changes.index(ours[0])
        return [
            *first,
            *command_lines.build_kubectl_commands(changes[:at], view, access),
            *(
                command
                for change in ours
                for command in upgrade_commands.build_pre_upgrade_commands(change, view, access)
            ),
            upgrade,
            *command_lines.build_kubectl_commands(
                [change for change in changes[at:] if change not in ours], view, access
            ),
        ]

    def _cautions(self) -> Iterator[str]:
        how, chart = self._how, self._renderer.chart
        if how.stored_release and how.stored_release.status.startswith("pending"):
            yield (
                f"{self._renderer.release} is {how.stored_release.status}, so helm refuses to upgrade it "
                "until that ends, or the release is rolled back."
            )
        if not how.chart_reference:
            yield f"The cluster does not record where chart {chart.name} came from: set CHART to it."
        if how.installed_version not in (None, chart.version):
            yield f"The upgrade also moves chart {chart.name} from {how.installed_version} to {chart.version}."
        if drift := verification.describe_release_drift(self._renderer, self._cluster):
            outcome = "The upgrade overwrites" if how.stored_release else "Values that were not given may explain"
            yield f"{outcome} what differs from the rendered chart: {_listed(drift)}."
        if not (how.stored_release or how.values_files):
            yield "Only the chart's defaults were seen. If the release has values, give --values or --release."


def _listed(names: Sequence[str]) -> str:
    more = len(names) - _MOST_NAMES
    return ", ".join(names[:_MOST_NAMES]) + (f" and {more} more" if more > 0 else "")
