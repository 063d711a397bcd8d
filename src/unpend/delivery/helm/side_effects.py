"""Says what an upgrade or a rollback of a release does besides the fix. It names fields, and never quotes a value."""

from collections.abc import Collection, Iterable, Iterator

from unpend.cluster.cluster import Cluster
from unpend.delivery.helm.command_lines import FORCE_CONFLICTS
from unpend.delivery.helm.documents import name_field
from unpend.delivery.helm.verification import list_live_objects
from unpend.model.connection_flags import ConnectionFlags
from unpend.model.fixes import Change, reference_to
from unpend.model.patches import FieldPath
from unpend.sources.helm.comparison import find_differing_paths
from unpend.sources.helm.field_owners import list_conflicts
from unpend.sources.helm.installation import HelmInstallation
from unpend.sources.helm.manifests import RenderedObjectKey, RenderedObjects, is_upgrade_hook, list_hook_events
from unpend.sources.helm.stored_release import StoredRelease
from unpend.text.english import format_list, format_quote
from unpend.text.notes import Command, Note


def find_conflicts(rendering: RenderedObjects, cluster: Cluster, changes: Iterable[Change]) -> dict[str, str]:
    """Names the fields that other managers took and the rendering sets otherwise, each with its manager."""
    recreated = {change.object for change in changes if change.action == "recreate"}
    return {
        name_field(conflict.path, key): format_quote(conflict.manager)
        for key, live in list_live_objects(rendering, cluster)
        if reference_to(live) not in recreated
        for conflict in list_conflicts(live, rendering[key])
    }


def describe_forced_conflicts(conflicts: dict[str, str]) -> str:
    return (
        f"Helm 4 needs {FORCE_CONFLICTS} to overwrite what {format_list(conflicts.values())} changed: "
        f"{format_list(conflicts)}. That also undoes any other direct edit of a field that the chart sets."
    )


def name_differences(
    key: RenderedObjectKey, before: RenderedObjects, after: RenderedObjects, ignored: Collection[FieldPath] = ()
) -> list[str]:
    """Names the fields in which an object differs, or the object itself if it has no spec or only one side has it."""
    if key not in before:
        return [f"{key} (created)"]
    if key not in after:
        return [f"{key} (deleted)"]
    paths = [path for path in find_differing_paths(before[key], after[key]) if path not in ignored]
    return sorted({name_field(path, key) if "spec" in after[key] else str(key) for path in paths})


def list_chart_edits(installation: HelmInstallation) -> list[str]:
    """Names what the chart and the values render otherwise than the last revision has it. Empty if it is not known."""
    renderer, stored = installation.renderer, installation.stored_release
    if stored is None:
        return []
    baseline = renderer.baseline
    hooks = {key: document for key, document in baseline.items() if list_hook_events(document)}
    installed = hooks | installation.stored_objects
    names = []
    for key in renderer.list_changed_objects(installed):
        names += name_differences(key, installed, baseline, ignored=renderer.find_random_paths(key))
    return names


def describe_installation(installation: HelmInstallation, connection: ConnectionFlags) -> Iterator[Note | str]:
    """Yields what holds for any upgrade of the release with this chart."""
    chart, stored = installation.renderer.chart, installation.stored_release
    if stored:
        yield from _describe_status(installation, stored, connection)
    if keys := format_list(installation.quoted_keys):
        yield f"The command quotes the number in {keys}, which Helm would otherwise render in the form 1e+07."
    if not installation.chart_reference:
        yield f"The cluster does not record where chart {chart.name} came from: set CHART to it."
    if installation.installed_version not in (None, chart.version):
        yield f"The upgrade also moves chart {chart.name} from {installation.installed_version} to {chart.version}."
    if not stored and not installation.values_files:
        yield "Only the chart's defaults were seen. If the release has values, give --values or --release."
    baseline = installation.renderer.baseline
    if hooks := [str(key) for key in baseline if key.kind in ("Job", "Pod") and is_upgrade_hook(baseline[key])]:
        yield f"The upgrade runs the chart's hooks: {format_list(hooks)}."


def _describe_status(
    installation: HelmInstallation, stored: StoredRelease, connection: ConnectionFlags
) -> Iterator[Note | str]:
    release = installation.renderer.release
    if stored.status == "failed":
        yield f"Revision {stored.revision} of {release} failed. The upgrade keeps all the values that it set."
    elif stored.status.startswith("pending"):
        # A rollback to any other revision would change the values that the upgrade then starts from.
        words = ("helm", "rollback", release.name, str(stored.revision), *release.build_connection_flags(connection))
        yield Note(
            f"{release} is {stored.status}, so helm refuses to upgrade it. Wait for the helm that works on it. "
            f"If there is none, first apply revision {stored.revision} again, which frees it:",
            Command(words),
        )
