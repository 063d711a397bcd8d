"""The parts of the Helm delivery that need no helm. conformance/commands/test_helm.py runs the real one."""

import io
import shlex
import tarfile

import pytest

from tests.support.paths import ROOT
from tests.support.proposals import deliver, deployment
from unpend.delivery.helm.candidate_keys import CandidateKeys
from unpend.delivery.helm.documents import find_drifted_fields, is_contained, merge_three_way, undo_random_changes
from unpend.errors import InputError
from unpend.sources.config_files import ConfigFiles
from unpend.sources.formats.content import InputContent
from unpend.sources.helm.chart import read_chart
from unpend.sources.helm.comparison import find_differing_paths
from unpend.sources.helm.program import HelmError
from unpend.sources.helm.values import ValuesOverlay, diff_values, list_assignments, merge_values, parse_values

ORCHARD = ROOT / "conformance" / "charts" / "orchard"
INSTALLED = {"annotations": {"meta.helm.sh/release-name": "web"}, "labels": {"helm.sh/chart": "my-web-1.2.3_build"}}


@pytest.fixture(autouse=True)
def _no_helm(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))


def deliver_to_release(**config_files):
    (result,) = deliver([deployment(INSTALLED)], config_files=ConfigFiles(**config_files))
    return result


def test_without_the_chart_the_release_is_named_and_no_key_is_guessed():
    result = deliver_to_release()
    assert (result.fix.delivery.kind, result.fix.delivery.values) == ("helm", None)
    assert result.lead_in.startswith("Helm release web (chart my-web 1.2.3+build) owns it.")
    assert result.fix.delivery.commands[0].startswith("unpend fix deployment/web --chart CHART --release web ")
    assert result.reconciler == "Helm release web"


def test_values_without_a_chart_are_not_passed_over_in_silence():
    result = deliver_to_release(values=("my values.yaml",))
    assert "no --chart was given" in result.fix.side_effects[-1]
    assert "my values.yaml" in shlex.split(result.fix.delivery.commands[0])


def test_another_release_than_the_owner_is_pointed_out():
    result = deliver_to_release(chart=str(ORCHARD), release="wbe")
    assert result.fix.side_effects[-1] == "--release names wbe, but this belongs to Helm release web."


def test_a_missing_helm_is_named():
    with pytest.raises(InputError, match="helm is not on PATH"):
        deliver_to_release(chart=str(ORCHARD))


def test_a_remote_chart_is_never_taken_at_its_newest_version():
    with pytest.raises(InputError, match=r"^oci://localhost/other: no such folder.*--version"):
        deliver_to_release(chart="oci://me:secret@localhost/other")


def test_an_error_of_helm_loses_its_warnings_and_logins():
    error = HelmError("pull it", "WARNING: old\nError: https://me:secret@localhost/x: not found\n\nUse --debug")
    assert str(error) == "helm cannot pull it: https://localhost/x: not found"


def test_an_error_of_helm_loses_a_login_of_any_length():
    error = HelmError("pull it", f"Error: oci://AWS:{'x' * 2000}@localhost/x: denied")
    assert str(error) == "helm cannot pull it: oci://localhost/x: denied"


def test_a_zero_that_the_server_drops_is_no_difference():
    live = {"containers": [{"name": "app", "livenessProbe": {"periodSeconds": 5}}]}
    probe = {"periodSeconds": 5, "initialDelaySeconds": 0}
    assert is_contained({"hostIPC": False, "containers": [{"name": "app", "livenessProbe": probe}]}, live)
    assert not is_contained({"automountServiceAccountToken": False}, live)


def test_maps_merge_lists_replace_and_a_null_stays():
    below, above = {"a": {"b": 1, "c": [1], "d": 1}}, {"a": {"c": [2], "d": None}}
    assert merge_values(below, above) == {"a": {"b": 1, "c": [2], "d": None}}
    assert diff_values(below, {"a": {"b": 1, "c": [2]}}) == above
    assert list_assignments(above) == [(("a", "c"), [2]), (("a", "d"), None)]


def test_a_deleted_key_leaves_no_null():
    overlay = ValuesOverlay({"site": {"pool": None, "os": None}}, deleted_keys=(("site", "pool"),))
    assert overlay.apply_to({"site": {"pool": "a", "zone": "b"}}) == {"site": {"zone": "b", "os": None}}


def test_values_must_be_a_mapping():
    assert parse_values(InputContent("v.yaml", b"# nothing yet\n")) == {}
    with pytest.raises(InputError, match=r"v\.yaml: Helm values must be a mapping"):
        parse_values(InputContent("v.yaml", b"- a\n"))


def test_a_subchart_has_its_defaults_under_each_alias_in_a_folder_or_an_archive(tmp_path):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        archive.add(ORCHARD, "orchard")
    (tmp_path / "orchard.tgz").write_bytes(packed.getvalue())
    chart = read_chart(ORCHARD)
    assert read_chart(tmp_path / "orchard.tgz") == chart
    assert chart.defaults["juicer"] == chart.defaults["cider-press"] | {"enabled": True}
    assert chart.find_template_text("orchard/charts/juicer/templates/press.yaml")[0] == ("juicer",)


@pytest.mark.parametrize(
    ("source", "field", "key"),
    [
        ("templates/picker.yaml", "tolerations", ("basket", "putsUpWith")),
        ("charts/juicer/templates/press.yaml", "resources", ("juicer", "force-needed")),
        ("charts/juicer/templates/press.yaml", "tolerations", ("juicer", "endures")),
    ],
)
def test_keys_are_suggested_by_the_template_whatever_their_name(source, field, key):
    chart = read_chart(ORCHARD)
    likely = CandidateKeys(chart.defaults, *chart.find_template_text(f"orchard/{source}")).list_likely([field], [])
    assert key in likely
    assert not any(path[0] == "cider-press" for path in likely)


def test_spelling_order_and_defaults_are_no_difference():
    first = {"requests": {"cpu": 0.5}, "tolerations": [{"key": "a", "operator": "Equal"}, {"key": "b"}]}
    second = {"requests": {"cpu": "500m"}, "tolerations": [{"key": "b"}, {"key": "a"}], "priorityClassName": ""}
    assert find_differing_paths(first, second) == set()


def test_an_empty_label_is_not_a_removed_one():
    assert find_differing_paths({"nodeSelector": {"pool": ""}}, {"nodeSelector": {}}) == {("nodeSelector", "pool")}


def test_a_change_is_carried_to_the_container_of_the_same_name():
    before = [{"name": "injected"}, {"name": "app", "cpu": 2}]
    after = [{"name": "injected"}, {"name": "app", "cpu": 1}]
    assert merge_three_way(before, after, [{"name": "app", "cpu": 2, "own": True}]) == [
        {"name": "app", "cpu": 1, "own": True}
    ]


def test_what_differs_on_every_rendering_is_not_a_change():
    base, again = {"checksum": "a", "cpu": "2"}, {"checksum": "b", "cpu": "2"}
    assert undo_random_changes({"checksum": "c", "cpu": "1"}, base, again) == {"checksum": "a", "cpu": "1"}


def test_only_what_the_chart_renders_otherwise_is_drift():
    live = deployment(nodeSelector={"pool": "a", "injected": "yes"})
    assert list(find_drifted_fields(deployment(nodeSelector={"pool": "a"}), live)) == []
    drifted = find_drifted_fields(deployment(nodeSelector={"pool": "b"}), live)
    assert [path[-1] for path, _ in drifted] == ["nodeSelector"]
