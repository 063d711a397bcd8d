"""No field in the table of secrets shows its value in a rollback, in the diff of `--apply`, or in a snapshot.

Nor does a quoted message show the login in a URL.
"""

import pytest
import yaml

from tests.support.builders import container, node, workload
from unpend.applying.object_diff import diff_objects, hide_quoted_secrets
from unpend.model.patches import compute_patch
from unpend.text.credentials import hide_credentials
from unpend.text.secrets import MOSTLY_SETTINGS, SECRET_FIELDS, find_secrets, find_secrets_in_patch, is_plain_setting

# Nothing in these values, or in the names around them, gives them away as secrets.
OLD_VALUE, NEW_VALUE = "planted-old", "planted-new"
ROLLBACK = "Roll back to revision 1"


def in_container(**fields):
    return "containers", fields


def in_volume(**fields):
    return "volumes", fields


def in_future_volume(**fields):
    """Holds a field that no pod template has today. The table knows a field wherever it stands."""
    return in_volume(futureVolumeSource=fields)


def name_last(value):
    return [{"name": "FIRST", "value": ""}, {"name": "LAST", "value": value}]


# For each row of the table: the list of a pod's spec that the example goes into, and the fields of the item.
EXAMPLES = {
    "annotations": lambda value: in_future_volume(metadata={"annotations": {"example.invalid/a": value}}),
    "args": lambda value: in_container(args=["-v", value]),
    "command": lambda value: in_container(lifecycle={"preStop": {"exec": {"command": [value, "-v"]}}}),
    "env": lambda value: in_container(env=name_last(value)),
    "gmsaCredentialSpec": lambda value: in_container(securityContext={"windowsOptions": {"gmsaCredentialSpec": value}}),
    "httpGet": lambda value: in_container(livenessProbe={"httpGet": {"port": 80, "path": f"/ok?q={value}"}}),
    "httpHeaders": lambda value: in_container(startupProbe={"httpGet": {"port": 80, "httpHeaders": name_last(value)}}),
    "attachmentMetadata": lambda value: in_future_volume(attachmentMetadata={"a": value}),
    "mountOptions": lambda value: in_future_volume(mountOptions=["ro", value]),
    "options": lambda value: in_volume(flexVolume={"driver": "example.invalid/cifs", "options": {"a": value}}),
    "parameters": lambda value: in_future_volume(parameters={"type": "ssd", "labels": [value]}),
    "repository": lambda value: in_volume(gitRepo={"repository": f"https://example.invalid/{value}"}),
    "volumeAttributes": lambda value: in_volume(csi={"driver": "disk.example", "volumeAttributes": {"a": value}}),
    "caBundle": lambda value: in_future_volume(clientConfig={"caBundle": value}),
    "url": lambda value: in_future_volume(clientConfig={"url": f"https://example.invalid/{value}"}),
    "binaryData": lambda value: in_future_volume(binaryData={"a": value}),
    "data": lambda value: in_future_volume(data={"a": value}),
    "terminated": lambda value: in_future_volume(terminated={"message": value}),
    "waiting": lambda value: in_future_volume(waiting={"reason": "PostStartHookError", "message": value}),
    "description": lambda value: in_future_volume(description=f"Log in with password={value}"),
    "message": lambda value: in_future_volume(message=f"Log in with password={value}"),
    "note": lambda value: in_future_volume(note=f"Log in with password={value}"),
}

# What each of the two revisions has: an item with this value in it, an item without the field, or no such item.
NO_FIELD, NO_ITEM = "no field", "no item"
DIFFERENCES = {
    "unchanged": (OLD_VALUE, OLD_VALUE),
    "changed": (OLD_VALUE, NEW_VALUE),
    "field added": (NO_FIELD, NEW_VALUE),
    "field removed": (OLD_VALUE, NO_FIELD),
    "item added": (NO_ITEM, NEW_VALUE),
    "item removed": (OLD_VALUE, NO_ITEM),
}


def build_spec(cpu, field=None, content=NO_ITEM, position=0):
    spec = {"containers": [container(requests={"cpu": cpu})], "volumes": [{"name": "scratch", "emptyDir": {}}]}
    if content != NO_ITEM:
        list_name, fields = EXAMPLES[field](content)
        item = container("extra") if list_name == "containers" else {"name": "extra"}
        if content != NO_FIELD:
            item |= fields
        spec[list_name].insert(position, item)
    return spec


def build_stuck_rollout(old_spec, new_spec):
    """Returns a Deployment, its new and its old ReplicaSet, their pods, and the node that the old pod runs on."""
    deployment, new_replica_set, waiting_pod = workload("Deployment", pod_spec=new_spec)
    _, old_replica_set, running_pod = workload("Deployment", on=["a"], pod_spec=old_spec)
    new_replica_set["metadata"]["annotations"]["deployment.kubernetes.io/revision"] = "2"
    old_replica_set["metadata"]["name"] = running_pod["metadata"]["ownerReferences"][0]["name"] = "p-0"
    running_pod["metadata"]["name"] = "p-old"
    return [deployment, new_replica_set, old_replica_set, waiting_pod, running_pod, node("a")]


def build_old_and_new_spec(field, difference, position):
    """Returns the pod specs of two revisions. Only the old one fits the node."""
    old_content, new_content = DIFFERENCES[difference]
    if field in MOSTLY_SETTINGS:
        old_content, new_content = (content.replace("planted", "planted-token") for content in DIFFERENCES[difference])
    return build_spec("1", field, old_content, position), build_spec("3", field, new_content, position)


def list_cases():
    """Pairs every row with every difference. The item's position alternates, so that each of those meets both."""
    for row_number, field in enumerate(SECRET_FIELDS):
        for difference_number, difference in enumerate(DIFFERENCES):
            yield field, difference, (row_number + difference_number) % 2


@pytest.mark.parametrize(("field", "difference", "position"), list(list_cases()))
def test_a_secret_is_in_no_report_diff_or_snapshot(unpend, dump, tmp_path, field, difference, position):
    old_spec, new_spec = build_old_and_new_spec(field, difference, position)
    objects = build_stuck_rollout(old_spec, new_spec)
    cluster = dump(*objects)
    manifest = tmp_path / "deployment.yaml"
    manifest.write_text(yaml.dump(objects[0], Dumper=yaml.CSafeDumper))

    fixes = unpend("fix", "--from", cluster, "-o", "json").out
    shown = [
        fixes,
        unpend("fix", "--from", cluster, "-f", manifest).out,
        unpend("snapshot", "-", "--from", cluster).out,
        "\n".join(diff_objects(new_spec, old_spec)),
    ]
    assert all(shown)
    assert [text for text in shown if "planted" in text] == []
    assert ROLLBACK in fixes

    undo_patch = list(compute_patch(old_spec, new_spec))
    assert any(find_secrets_in_patch(undo_patch)) == ("planted" in str(undo_patch))
    assert "planted" not in hide_quoted_secrets(f"Invalid value: {new_spec}", [new_spec])


@pytest.mark.parametrize("difference", ["unchanged", "changed"])
def test_a_secret_is_in_no_html_report(unpend, dump, difference):
    """One row is enough: HTML is rendered from the same page as text, and `why` shows one of the fixes of `fix`."""
    objects = build_stuck_rollout(*build_old_and_new_spec("options", difference, position=0))
    page = unpend("why", "--from", dump(*objects), "-o", "html").out
    assert "</html>" in page
    assert "planted" not in page


@pytest.mark.parametrize(
    ("annotation", "old_value", "is_shown"),
    [
        ("checksum/secret", "9f86d081884c7d65", True),
        ("kubectl.kubernetes.io/restartedAt", "2026-01-01T10:00:00+01:00", True),
        ("prometheus.io/path", "/stats/prometheus", True),
        ("example.invalid/api-key", "9f86d081884c7d65", False),
    ],
)
def test_a_rollback_shows_an_annotation_that_is_no_credential(unpend, dump, annotation, old_value, is_shown):
    objects = build_stuck_rollout(build_spec("1"), build_spec("3"))
    objects[2]["spec"]["template"]["metadata"]["annotations"] = {annotation: old_value}
    fixes = unpend("fix", "--from", dump(*objects), "-o", "json").out
    assert (ROLLBACK in fixes, old_value in fixes) == (True, is_shown)


@pytest.mark.parametrize(
    ("build_fields", "is_shown"),
    [
        (lambda value: {"env": [{"name": "LOG_LEVEL", "value": value}]}, True),
        (lambda value: {"env": [{"name": "DB_PASSWORD", "value": value}]}, False),
        (lambda value: {"env": [{"name": "DB", "value": f"postgres://app:{value}@db/shop"}]}, False),
        (lambda value: {"args": ["--log-level", value]}, True),
        (lambda value: {"args": ["--password", value]}, False),
        (lambda value: {"args": ["-u", f"bob:{value}"]}, False),
        (lambda value: {"command": ["sh", "-c", f"mysql -uroot -p{value}"]}, False),
        (lambda value: {"args": ["-p8080", f"--name={value}"]}, True),
        (lambda value: {"command": ["run", f"--api-key={value}"]}, False),
    ],
)
def test_a_rollback_shows_a_plain_setting_but_no_credential(unpend, dump, build_fields, is_shown):
    old_spec, new_spec = build_spec("1"), build_spec("3")
    old_spec["containers"][0] |= build_fields(OLD_VALUE)
    new_spec["containers"][0] |= build_fields(NEW_VALUE)
    fixes = unpend("fix", "--from", dump(*build_stuck_rollout(old_spec, new_spec)), "-o", "json").out
    assert (ROLLBACK in fixes, OLD_VALUE in fixes) == (True, is_shown)


def test_a_rollback_does_not_show_a_whole_list_that_names_a_credential(unpend, dump):
    password = {"name": "DB_PASSWORD", "valueFrom": {"secretKeyRef": {"name": "db", "key": "url"}}}
    old_spec, new_spec = build_spec("1"), build_spec("3")
    old_spec["containers"][0]["env"] = [password, {"name": "LICENSE", "value": OLD_VALUE}]
    fixes = unpend("fix", "--from", dump(*build_stuck_rollout(old_spec, new_spec)), "-o", "json").out
    assert (ROLLBACK in fixes, OLD_VALUE in fixes) == (True, False)


@pytest.mark.parametrize(
    "document",
    [
        {"labels": {"command": "run"}, "nodeSelector": {"data": "local"}},
        {"env": [{"name": "DB", "valueFrom": {"secretKeyRef": {"name": "db", "key": "password"}}}]},
        {"httpGet": {"path": "/ok", "port": 80}},
        {"message": "0/1 nodes are available"},
    ],
)
def test_labels_references_and_plain_paths_are_not_secret(document):
    assert list(find_secrets(document)) == []


@pytest.mark.parametrize("length", [300, 600, 10_000])
@pytest.mark.parametrize("login", ["me:{0}", "me:{0}/{0}", "me:a@{0}", "me:{0}://{0}", "{0}", "{0}:a/b"])
def test_a_login_in_a_url_is_hidden_whatever_its_length(login, length):
    url = f"https://{login.format('x' * length)}@example.invalid/app"
    assert hide_credentials(f"pull {url}: denied") == "pull https://[hidden]@example.invalid/app: denied"


@pytest.mark.parametrize("piece", ["://a:", "://a"])
def test_a_word_full_of_urls_is_not_searched_again_for_each(piece):
    """It would take minutes if each URL started a search of the rest for an @."""
    text = piece * 40_000
    assert hide_credentials(text) == text


@pytest.mark.parametrize(
    ("name", "value", "is_plain"),
    [
        ("SALT", "sea", False),
        ("SEED", "x8Jq2mZ0pLw", False),
        ("SEED", "0123456789abcdef" * 2, False),
        ("GIT_SHA", "0123456789abcdef" * 2, True),
        ("JAVA_OPTS", "-Xmx512m -XX:+UseG1GC -XX:MaxRAMPercentage=75", True),
    ],
)
def test_a_generated_value_is_no_plain_setting_whatever_its_name(name, value, is_plain):
    assert is_plain_setting({"env": [{"name": name, "value": value}]}, ("env", 0, "value")) is is_plain
