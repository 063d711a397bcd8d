"""Delivers a fix as a change of a release's values or, where no value reaches the field, by a post-renderer."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import takewhile

import msgspec
from msgspec.structs import replace

from unpend.delivery import helm_commands, helm_proof, kubectl
from unpend.delivery.helm_installation import Installation, installation
from unpend.delivery.helm_objects import Document, field_of
from unpend.delivery.helm_release import HelmRelease, own_release, release_of
from unpend.delivery.helm_renderer import Identity, Renderer, Rendering, located
from unpend.delivery.helm_tracer import Tracer
from unpend.delivery.helm_values import Overlay, Values, dotted
from unpend.delivery.notes import noted, warned
from unpend.delivery.places import Places
from unpend.delivery.yaml_edit_text import block
from unpend.diagnosis.setting import Setting
from unpend.errors import InputError
from unpend.fixes.proposals import Proposal
from unpend.model.changes import Change, Delivery, reference
from unpend.model.cluster import Cluster
from unpend.model.patches import difference, steps
from unpend.sources.content import printable
from unpend.sources.kubeconfig import Access

_MOST_NAMES = 5
_POST_RENDERER_STAYS = (
    "Every later helm upgrade needs this post-renderer too. It replaces one that you already use, so merge the two."
)


def deliver_traced(
    proposals: Sequence[Proposal], setting: Setting, places: Places, access: Access
) -> list[Proposal | None]:
    """None for each fix that changes nothing of the chart's."""
    subject = proposals[0].subject
    owner = release_of(setting, subject)
    name = places.release or (owner.name if owner else subject.metadata.labels.get("app.kubernetes.io/instance"))
    if not name or (owner and owner.name != name):
        return [None] * len(proposals)
    release = HelmRelease(name, owner.namespace if owner else subject.namespace)
    if not re.fullmatch(r"[a-z0-9][-a-z0-9.]*", name):
        raise InputError(f"{printable(name)} is not a name that a Helm release can have")
    # With a dump, --release only gives the name.
    places = places if setting.live else replace(places, release=None)
    access = replace(access, context=setting.context or access.context)
    how, tracer = setting.cluster.derived(_prepared, release, places, access)
    if own_release(subject) and how.renderer.identity(reference(subject)) not in how.renderer.base:
        missing = printable(f"chart {how.renderer.chart.name} does not render {subject.kind} {subject.name}")
        raise InputError(f"{missing}; is it the release's chart, and are its values given (--values, --release)?")
    return [_Route(how, tracer, setting, access).deliver(proposal) for proposal in proposals]


def overlay_for(
    proposal: Proposal, setting: Setting, chart: tuple[str, str | None], release: HelmRelease, values: Values
) -> Overlay | None:
    cluster = setting.cluster
    tracer = cluster.derived(_tracer, *chart, release, msgspec.json.encode(values))
    renderer = tracer.renderer
    overlay = tracer.overlay(
        helm_proof.goals(helm_proof.rendered_changes(proposal, renderer, cluster), renderer, cluster)
    )
    if overlay and helm_proof.works(proposal, renderer, cluster, renderer.render(overlay), drift=True):
        return renderer.overlay(overlay)
    return None


def _prepared(cluster: Cluster, release: HelmRelease, places: Places, access: Access) -> tuple[Installation, Tracer]:
    how = installation(release, cluster, places, access)
    return how, Tracer(how.renderer)


def _tracer(cluster: Cluster, chart: str, version: str | None, release: HelmRelease, values: bytes) -> Tracer:
    return Tracer(Renderer(located(chart, version), release, msgspec.json.decode(values), cluster.release))


class _Route:
    def __init__(self, how: Installation, tracer: Tracer, setting: Setting, access: Access) -> None:
        self._how, self._tracer, self._renderer = how, tracer, how.renderer
        self._setting, self._access, self._cluster = setting, access, setting.cluster

    def deliver(self, proposal: Proposal) -> Proposal | None:
        renderer = self._renderer
        if not (ours := helm_proof.rendered_changes(proposal, renderer, self._cluster)):
            return None
        proposal = replace(proposal, reconciler=str(renderer.release))
        goals = helm_proof.goals(ours, renderer, self._cluster)
        overlay = self._tracer.overlay(goals)
        if overlay is not None and self._works(proposal, renderer.render(overlay)):
            proposal = self._by_values(proposal, ours, goals, overlay)
        elif self._works(proposal, renderer.base | goals):
            proposal = self._by_post_renderer(proposal, ours, goals, traced=overlay is not None)
        else:
            return self._unproven(proposal)
        others = [change for change in proposal.fix.changes if change not in ours]
        return warned(noted(proposal, *self._cautions()), self._setting, others)

    def _works(self, proposal: Proposal, rendering: Rendering) -> bool:
        """Unless the release was read, a live field that differs may come from values that the upgrade reuses."""
        drifts = [True] if self._how.installed else [False, True] if self._how.files else [False]
        if not helm_proof.drift(self._renderer, self._cluster):
            drifts = [False]
        return all(helm_proof.works(proposal, self._renderer, self._cluster, rendering, drift=one) for one in drifts)

    def _by_values(
        self, proposal: Proposal, ours: list[Change], goals: dict[Identity, Document], overlay: Values
    ) -> Proposal:
        how, release = self._how, self._renderer.release
        where, diff, change = f"In the values of {release}:", None, self._renderer.overlay(overlay)
        if not overlay:
            where = f"The chart and values of {release} already say so, and what runs differs. Upgrade it:"
        elif how.files:
            try:
                edit, diff = how.files.edit(change, self._renderer.has_default)
                proposal = replace(proposal, edits=[edit] if diff else [])
            except InputError as error:
                proposal = noted(proposal, f"Change the values yourself: {error}.")
        if change.deleted and not diff:
            keys = _listed([dotted(key) for key in change.deleted])
            proposal = noted(proposal, f"In a values file, delete {keys}: helm would pass a null on to the cluster.")
        upgrade = helm_commands.upgrade(how, change, self._access)
        delivery = Delivery("helm", self._around(proposal, ours, [], upgrade), overlay, diff or None)
        proposal = replace(proposal, fix=replace(proposal.fix, delivery=delivery), where=where)
        rendering = self._renderer.render(overlay)
        also = {str(one) for one in self._renderer.changed(rendering) if one not in goals}
        for target, goal in goals.items():
            for path in self._tracer.unasked(rendering[target], target, goal):
                field = list(takewhile(lambda step: step != "-", field_of(path)))
                container = f"container {field[-2]} of " if field[-3:-2] in (["containers"], ["initContainers"]) else ""
                also.add(f"{field[-1]} of {container}{target}")
        return noted(proposal, f"These values also change {_listed(sorted(also))}.") if also else proposal

    def _by_post_renderer(
        self, proposal: Proposal, ours: list[Change], goals: dict[Identity, Document], *, traced: bool
    ) -> Proposal:
        renderer = self._renderer
        patches = helm_commands.kustomization(renderer, goals)
        folder = f"post-renderers/{renderer.release.name}-{proposal.fix.id}"
        writes, start = helm_commands.post_renderer(folder, patches, renderer.helm_version)
        upgrade = helm_commands.upgrade(self._how, Overlay({}), self._access, start)
        operations = (one for target, goal in goals.items() for one in difference(renderer.base[target], goal))
        fields = _listed(sorted({str(field_of(steps(one["path"]))[-1]) for one in operations}))
        cause = (
            f"The values that set {fields} change more, and then fail the simulation"
            if traced
            else f"No value of chart {renderer.chart.name} was found that makes this change of {fields}"
        )
        shown = [(f"The patch of {one['target']['kind']} {one['target']['name']}:", one) for one in patches["patches"]]
        proposal = replace(
            proposal,
            fix=replace(proposal.fix, delivery=Delivery("helm", self._around(proposal, ours, writes, upgrade))),
            where=f"{cause}. Patch {renderer.release} with a kustomize post-renderer:",
            extras=(*proposal.extras, *((heading, block(json.loads(one["patch"]))) for heading, one in shown)),
        )
        return noted(proposal, _POST_RENDERER_STAYS)

    def _unproven(self, proposal: Proposal) -> Proposal:
        remedy = "check the chart and its version" if self._how.installed else "give all its --values, or --release"
        direct = "\n".join(kubectl.commands(proposal.fix.changes, self._setting, self._access))
        return replace(
            noted(replace(proposal, fix=replace(proposal.fix, delivery=Delivery("helm"))), *self._cautions()),
            where=f"The chart does not render what {self._renderer.release} runs, so no upgrade is proven: {remedy}.",
            extras=(*proposal.extras, ("To change it directly, which the next helm upgrade may undo:", direct)),
        )

    def _around(self, proposal: Proposal, ours: list[Change], first: list[str], upgrade: str) -> list[str]:
        """The upgrade takes the place of the release's changes among the others."""
        changes, setting, access = proposal.fix.changes, self._setting, self._access
        at = changes.index(ours[0])
        return [
            *first,
            *kubectl.commands(changes[:at], setting, access),
            *(command for change in ours for command in helm_commands.preparations(change, setting, access)),
            upgrade,
            *kubectl.commands([change for change in changes[at:] if change not in ours], setting, access),
        ]

    def _cautions(self) -> Iterator[str]:
        how, chart = self._how, self._renderer.chart
        if how.installed and how.installed.status.startswith("pending"):
            yield (
                f"{self._renderer.release} is {how.installed.status}, so helm refuses to upgrade it "
                "until that ends, or the release is rolled back."
            )
        if not how.chart:
            yield f"The cluster does not record where chart {chart.name} came from: set CHART to it."
        if how.installed_version not in (None, chart.version):
            yield f"The upgrade also moves chart {chart.name} from {how.installed_version} to {chart.version}."
        if drift := helm_proof.drift(self._renderer, self._cluster):
            outcome = "The upgrade overwrites" if how.installed else "Values that were not given may explain"
            yield f"{outcome} what differs from the rendered chart: {_listed(drift)}."
        if not (how.installed or how.files):
            yield "Only the chart's defaults were seen. If the release has values, give --values or --release."


def _listed(names: Sequence[str]) -> str:
    more = len(names) - _MOST_NAMES
    return ", ".join(names[:_MOST_NAMES]) + (f" and {more} more" if more > 0 else "")
