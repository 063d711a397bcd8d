"""Every way of saving a cluster gives the same objects, and every bad input gives one line."""

import gzip
import io
import json
import os
import random
import tarfile
import threading
from pathlib import Path

import pytest
import yaml

from unpend.errors import InputError
from unpend.sources.dumps import dump_file
from unpend.sources.dumps.dump_reader import read_dumps
from unpend.sources.formats import content, json_windows


def make(kind, name, namespace=None, api_version="v1", **fields):
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {}) | fields.pop("metadata", {})
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata} | fields


def pod(name="web", namespace="shop", cpu="100m", **fields):
    spec = {"containers": [{"name": "main", "resources": {"requests": {"cpu": cpu}}}]}
    return make("Pod", name, namespace, **{"spec": spec} | fields)


def listed(*items):
    return {"apiVersion": "v1", "items": list(items), "kind": "List", "metadata": {"resourceVersion": ""}}


def typed(kind, *items, api_version="v1", **metadata):
    bare = [{key: value for key, value in item.items() if key not in ("kind", "apiVersion")} for item in items]
    return {"kind": f"{kind}List", "apiVersion": api_version, "metadata": metadata, "items": bare}


def as_bytes(value):
    text = value if isinstance(value, (str, bytes)) else json.dumps(value, indent=4) + "\n"
    return text if isinstance(text, bytes) else text.encode()


def write(files):
    for name, value in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(as_bytes(value))


def read(*values):
    files = {f"in{number or ''}": value for number, value in enumerate(values)}
    write(files)
    return read_dumps(list(files))


def read_folder(files):
    write({f"dump/{name}": value for name, value in files.items()})
    return read_dumps(["dump"])


def names(inventory):
    return sorted(f"{one.kind} {one.full_name}" for found in inventory.objects.values() for one in found)


def cpu(inventory):
    return inventory.objects["Pod"][0].spec.containers[0].resources.requests["cpu"]


def tar():
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("nodes.json"))
    return buffer.getvalue()


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


NODE, POD = make("Node", "n1"), pod()
BOTH = ["Node n1", "Pod shop/web"]
JSON, YAML = json.dumps(listed(NODE, POD), indent=4), yaml.safe_dump(listed(NODE, POD))
FORMS = {
    "a JSON List": JSON,
    "a YAML List": YAML,
    "a bare array": [NODE, POD],
    "items alone": {"items": [NODE, POD]},
    "nested lists": listed(listed(NODE), typed("Pod", POD)),
    "typed lists": as_bytes(typed("Node", NODE)) + as_bytes(typed("Pod", POD)),
    "JSON lines": f"{json.dumps(NODE)}\n{json.dumps(POD)}\n",
    "YAML documents": f"---\n{yaml.safe_dump(NODE)}---\n---\n{yaml.safe_dump(POD)}---\n",
    "appended YAML lists": yaml.safe_dump(listed(NODE)) + yaml.safe_dump(listed(POD)),
    "appended YAML objects": yaml.safe_dump(POD) + yaml.safe_dump(NODE),
    "YAML in flow style": yaml.safe_dump(listed(NODE, POD), default_flow_style=True),
    "gzip": gzip.compress(JSON.encode()),
    "appended gzip": gzip.compress(as_bytes(NODE)) + gzip.compress(as_bytes(POD)),
    "gzip of UTF-16": gzip.compress(YAML.encode("utf-16")),
    **{
        f"{form} in {encoding} with CRLF": text.replace("\n", "\r\n").encode(encoding)
        for form, text in (("JSON", JSON), ("YAML", YAML))
        for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-16-be")
    },
    "among kinds that are not read": listed(make("Secret", "s", items=3), NODE, typed("Service", NODE), POD),
    "among custom resources of the same name": listed(
        NODE,
        POD,
        make("Node", "n2", "longhorn", "longhorn.io/v1beta2", status={"conditions": {"Ready": {}}}),
        make("Job", "j", "shop", "batch.volcano.sh/v1alpha1"),
        typed("StatefulSet", make("StatefulSet", "s"), api_version="apps.kruise.io/v1beta1"),
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_objects(form):
    inventory = read(FORMS[form])
    assert (names(inventory), cpu(inventory), inventory.unread_kinds) == (BOTH, 100, {})


def test_standard_input_is_read(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(FORMS["gzip"])))
    assert names(read_dumps(["-"])) == BOTH


def test_a_pipe_is_read():
    os.mkfifo("pipe")
    threading.Thread(target=Path("pipe").write_text, args=(YAML,), daemon=True).start()
    assert names(read_dumps(["pipe"])) == BOTH


def test_the_later_copy_of_an_object_wins():
    inventory = read(pod(cpu="1"), listed(pod(cpu="2"), pod(cpu=0.5)))
    assert (names(inventory), cpu(inventory)) == (["Pod shop/web"], 500)


def test_namespaces_are_set_as_the_server_would_set_them():
    assert names(read([pod(namespace=None), make("Node", "n1", "shop")])) == ["Node n1", "Pod default/web"]


def test_events_of_both_groups_are_read():
    events = [make("Event", "a", "shop"), make("Event", "b", "shop", "events.k8s.io/v1")]
    assert names(read([*events, make("Event", "c", "shop", "audit.k8s.io/v1")])) == ["Event shop/a", "Event shop/b"]


def test_null_means_absent_and_a_whole_float_is_an_integer():
    spec = {"tolerations": None, "containers": [None], "priority": 3.0}
    (found,) = read(pod(spec=spec, status=None, metadata={"labels": {"a": None, "b": "c"}})).objects["Pod"]
    assert (found.spec.containers, found.spec.priority, found.metadata.labels) == ((), 3, {"b": "c"})


@pytest.mark.parametrize(
    ("value", "kinds"),
    [
        (listed(), set()),
        ([], set()),
        (typed("Node"), {"Node"}),
        (typed("Node") | {"items": None}, {"Node"}),
        (typed("Node", api_version="longhorn.io/v1beta2"), set()),
    ],
)
def test_only_a_typed_list_says_that_there_are_none(value, kinds):
    inventory = read(value)
    assert (inventory.objects, inventory.listed_kinds) == ({}, kinds)


@pytest.mark.parametrize("key", ["serverVersion", "info"])
def test_the_server_version_comes_from_a_version_file(key):
    version = {"clientVersion": {"gitVersion": "v1.30.0"}, key: {"gitVersion": "v1.33.4"}}
    assert read(POD, version).server_version == "v1.33.4"
    assert read_folder({"a.json": POD, "b.json": version}).server_version == "v1.33.4"


REFUSALS = [
    ("", "is empty. To make a dump: kubectl get"),
    ("# none\n---\n", "holds no Kubernetes object or list"),
    ("hello", "holds something that is not a Kubernetes object or list"),
    ({"info": {"gitVersion": "v1.33.4"}}, "holds only a version"),
    ("NAME   READY   STATUS\nweb    0/1     Pending\n", "looks like a table from kubectl get"),
    ("Name:         web\nNamespace:    shop\n", "looks like the text of kubectl describe"),
    ("Error from server (Forbidden): no\n" + JSON, "starts with an error message from kubectl"),
    (f"```json\n{JSON}\n```", "starts with a Markdown code fence"),
    ({"apiVersion": "v1", "kind": "Status", "reason": "Forbidden"}, "holds an error from the API server (Forbidden)"),
    ({"apiVersion": "v1", "kind": "Config"}, "is a kubeconfig"),
    (tar(), "is an archive"),
    (FORMS["gzip"][:-9], "the gzip data is damaged or cut short"),
    (gzip.compress(b" " * (17 << 20)), "expands more than 500 times"),
    (JSON.encode("utf-16")[:-1], "is not text in UTF-8 or UTF-16"),
    (b'{"kind": "Pod",\n"metadata": {"name": "\xff"}}', "line 2, column 23: not UTF-8 text"),
    ('{"kind": "List",\n "items": [', "line 2, column 12: the JSON ends too early"),
    ('{}\n{"token": "s3cret" "b": 1}', "line 2, column 20: invalid JSON: expected ',' or '}'"),
    (YAML.partition("kind: List")[0], "the list has no kind, which kubectl writes last"),
    (
        JSON + "\n==== START logs for container c of pod a/b ====\n",
        f"line {JSON.count(chr(10)) + 2}, column 1: the log",
    ),
    (listed() | {"items": "x"}, "items: expected a list"),
    (listed(NODE, 3), "item 2: not a Kubernetes object"),
    (listed({"metadata": {"name": "web"}}), "item 1: the object web has no kind"),
    (listed(POD | {"kind": "pod"}), "item 1: kind: 'pod' must be spelled Pod"),
    (listed(POD | {"metadata": {}}), "item 1, Pod: has no metadata.name"),
    ({"kind": "Node"}, "Node: has no metadata.name"),
    (
        listed(NODE, pod(cpu="lots")),
        "item 2, Pod shop/web: spec.containers[0].resources.requests[cpu]: 'lots' is not a quantity",
    ),
    (
        YAML + "---\nkind: Node\nmetadata: {name: n2, labels: {a: b, gpu: yes}}",
        "document 2, Node n2: metadata.labels[gpu]: expected text, found true or false; put it in quotes",
    ),
    (pod("a\n\x1b[2J", spec=[]), r"Pod shop/a\n\x1b[2J: spec: expected a mapping, found a list"),
]


@pytest.mark.parametrize(("value", "message"), REFUSALS, ids=[message for _, message in REFUSALS])
def test_bad_input_gets_one_line_with_the_file_the_place_and_the_cause(value, message):
    with pytest.raises(InputError) as refusal:
        read(value)
    assert str(refusal.value).startswith(f"in: {message}")
    assert str(refusal.value).isprintable()
    assert "s3cret" not in str(refusal.value)


def test_a_missing_file_is_named():
    with pytest.raises(InputError, match="absent: cannot be read: No such file"):
        read_dumps(["absent"])


@pytest.mark.parametrize("form", ["a JSON List", "gzip"])
def test_an_input_past_the_size_limit_is_refused(monkeypatch, form):
    monkeypatch.setattr(content, "MAX_BYTES", len(JSON) - 1)
    with pytest.raises(InputError, match="the limit for one input"):
        read(FORMS[form])


def test_a_folder_is_searched_and_what_is_no_dump_is_passed_over():
    inventory = read_folder(
        {
            "a/b/some.yml.gz": gzip.compress(yaml.safe_dump(POD).encode()),
            "nodes.json": [{"metadata": {"name": "n1"}}],
            "nodes-errors.json": '["kind: Node" is forbidden',
            "a/logs.txt": pod("logged"),
            ".git/old.json": pod("old"),
            "Chart.yaml": "apiVersion: v2\nname: chart\n",
            "tsconfig.json": "{ // not even JSON",
            "empty.json": "",
        }
    )
    assert (names(inventory), inventory.warnings) == (BOTH, ["dump/empty.json is empty, and was passed over."])


@pytest.mark.parametrize(
    ("name", "value"),
    [("x.json", JSON[:-9]), ("pods.json", ""), ("nodes.yaml", "oops"), ("x.yaml", "NAME  AGE\n")],
)
def test_a_broken_dump_in_a_folder_is_not_passed_over(name, value):
    with pytest.raises(InputError, match=f"^dump/{name}: "):
        read_folder({"good.json": NODE, name: value})


def test_a_folder_without_a_dump_is_refused():
    with pytest.raises(InputError, match=r"^dump: holds no \.json or \.yaml file with Kubernetes objects"):
        read_folder({"package.json": {"name": "x"}})


ALL = {"default": 0, "kube-node-lease": 0, "kube-ovn": 1, "kube-public": 0, "kube-system": 1, "shop": 1}
SOME = {"kube-system": 1, "shop": 1}


def cluster_info_files(pod_counts):
    files = {"nodes": typed("Node", NODE)}
    for namespace, count in pod_counts.items():
        files[f"{namespace}/events"] = typed("Event")
        files[f"{namespace}/replication-controllers"] = typed("ReplicationController")
        files[f"{namespace}/services"] = typed("Service")
        files[f"{namespace}/pods"] = typed("Pod", *[pod(namespace=namespace)] * count)
    return files


def cluster_info_stream(pod_counts, form="json"):
    marker = b"logs for container main of pod shop/web ====\n"
    log = b"==== START " + marker + as_bytes(pod("logged")) + b"\xff\x00 {no line end==== END " + marker
    return b"".join(
        as_bytes(value if form == "json" else f"---\n{yaml.safe_dump(value)}") + (log if name.endswith("pods") else b"")
        for name, value in cluster_info_files(pod_counts).items()
    )


@pytest.mark.parametrize("form", ["json", "yaml", "folder"])
@pytest.mark.parametrize(
    ("pod_counts", "whole"),
    [(ALL, True), (SOME, False), ({"kube-system": 1, "a": 0, "b": 0, "shop": 1}, False)],
)
def test_cluster_info_dump_has_all_pods_only_when_made_for_all_namespaces(form, pod_counts, whole):
    if form == "folder":
        inventory = read_folder({f"{name}.json": value for name, value in cluster_info_files(pod_counts).items()})
    else:
        inventory = read(cluster_info_stream(pod_counts, form))
    assert names(inventory) == ["Node n1", *(f"Pod {name}/web" for name, count in pod_counts.items() if count)]
    assert inventory.unread_kinds["StorageClass"].cause == "kubectl cluster-info dump leaves out storageclasses"
    assert ("Pod" in inventory.listed_kinds, "Pod" in inventory.unread_kinds) == (whole, not whole)
    if not whole:
        assert SOME.keys() <= inventory.unread_kinds["Pod"].seen_in <= pod_counts.keys()
        assert "-A" in inventory.unread_kinds["Pod"].cause


def test_another_input_fills_the_gap_of_its_kind():
    gaps = read(cluster_info_stream(ALL), make("PersistentVolume", "pv"), typed("Namespace")).unread_kinds
    assert "Job" in gaps
    assert not {"PersistentVolume", "Namespace"} & gaps.keys()


@pytest.mark.parametrize(("namespaces", "whole"), [(["other"], False), (["shop"], False), ([*SOME, "other"], True)])
def test_only_pods_of_all_namespaces_fill_the_gap_in_pods(namespaces, whole):
    inventory = read(cluster_info_stream(SOME), listed(*(pod(namespace=name) for name in namespaces)))
    assert ("Pod" not in inventory.unread_kinds) == whole


def test_a_page_is_partial_until_the_last_page_of_the_same_list_follows():
    first = typed("Pod", pod("a"), resourceVersion="7", **{"continue": "token"})
    assert "last page" in read(first).unread_kinds["Pod"].cause
    assert "Pod" in read(first, typed("Pod", pod("b"), resourceVersion="8")).unread_kinds
    inventory = read(first, typed("Pod", pod("b"), resourceVersion="7"))
    assert (inventory.unread_kinds, inventory.listed_kinds) == ({}, {"Pod"})


def test_must_gather_holds_only_some_pods():
    files = {"image/namespaces/shop/core/pods.yaml": typed("Pod", POD), "image/namespaces/shop/pods/web/web.yaml": POD}
    inventory = read_folder(files)
    assert (names(inventory), inventory.unread_kinds["Pod"].seen_in) == (["Pod shop/web"], {"shop"})


@pytest.mark.parametrize(
    ("namespaces", "errors", "whole"), [(ALL, False, True), (ALL, True, False), (SOME, False, False)]
)
def test_a_support_bundle_has_all_pods_only_if_it_read_every_namespace(namespaces, errors, whole):
    files = {f"cluster-resources/pods/{name}.json": typed("Pod", pod(namespace=name)) for name in namespaces}
    gaps = read_folder(
        files | ({"cluster-resources/pods-errors.json": {"x": "forbidden"}} if errors else {})
    ).unread_kinds
    assert ("CSINode" in gaps, "Pod" not in gaps) == (True, whole)


PODS = [pod(f"web-{number:02}") for number in range(40)]
# Its templates look like items, so that some guessed cuts are wrong.
SET = make("StatefulSet", "db", "shop", "apps/v1", spec={"volumeClaimTemplates": [pod("decoy")] * 4})


@pytest.mark.parametrize("layout", [{"indent": 4}, {}, {"separators": (",", ":")}])
@pytest.mark.parametrize("value", [listed(*PODS[:9], SET, make("Secret", "s"), *PODS[9:]), typed("Pod", *PODS)])
def test_a_large_list_is_read_in_windows_with_the_same_result(monkeypatch, layout, value):
    text = json.dumps(value, **layout)
    whole = read(text)
    monkeypatch.setattr(dump_file, "documents", None)
    for size in (1, 100, 1000):
        monkeypatch.setattr(json_windows, "WINDOW_BYTES", size)
        inventory = read(text)
        assert (names(inventory), inventory.listed_kinds) == (names(whole), whole.listed_kinds)


def test_windows_give_way_to_appended_lists_and_to_errors(monkeypatch):
    monkeypatch.setattr(json_windows, "WINDOW_BYTES", 300)
    nodes = {"apiVersion": "v1", "items": typed("Node", *PODS)["items"], "kind": "NodeList"}
    assert len(read(as_bytes(nodes) + as_bytes(typed("Pod", POD) | {"metadata": {}})).objects["Node"]) == 40
    with pytest.raises(InputError, match="item 41, Pod shop/web: "):
        read(listed(*PODS, pod(cpu="lots")))


def test_a_file_large_enough_to_be_mapped_is_read():
    padded = [pod(f"web-{number}", padding="x" * 50_000) for number in range(40)]
    for value in (listed(*padded), padded, "---\n" + json.dumps(listed(*padded))):
        assert len(read(value).objects["Pod"]) == 40


@pytest.mark.parametrize("form", ["json", "yaml"])
@pytest.mark.parametrize("window", [100, 1 << 20])
def test_damaged_input_gives_a_result_or_one_line(monkeypatch, form, window):
    monkeypatch.setattr(json_windows, "WINDOW_BYTES", window)
    chance = random.Random(window)
    samples = [cluster_info_stream(SOME, form), (JSON if form == "json" else YAML).encode()]
    splinters = [b"", b"null", b"1e999", b"[]", b"{}", b"\xff", b"&a ", b"*a", b"<<: ", b"\n", b'"', b"\\ud800", b"- "]
    for _ in range(int(os.environ.get("UNPEND_FUZZ_ROUNDS", "300"))):
        data = bytearray(chance.choice(samples))
        for _ in range(chance.randint(1, 3)):
            at = chance.randrange(len(data))
            data[at : at + chance.choice((0, 1, 5, 30))] = chance.choice(splinters)
        try:
            read(bytes(data))
        except InputError as error:
            assert str(error).isprintable()  # noqa: PT017
