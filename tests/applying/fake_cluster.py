"""A small cluster on a fake API server, and the changes that the tests apply to it."""

from typing import NamedTuple

from tests.support import builders
from tests.support.fake_api import write_kubeconfig
from tests.support.views import view_of
from unpend.applying.apply_command import apply_chosen_fix
from unpend.cluster.cluster import Cluster
from unpend.errors import UnpendError
from unpend.fixes.proposal import Proposal
from unpend.model.connection_flags import ConnectionFlags
from unpend.model.fixes import Change, Delivery, Reference, compute_fix_id
from unpend.model.kinds import REQUIRED_KINDS
from unpend.model.objects.pods import Pod
from unpend.sources.api.cluster_reader import read_live_cluster
from unpend.sources.api.connection import connect_to_cluster

# Both workloads have this in their environment. Nothing that is printed may show it.
SECRET = "correct-horse-battery"

DEPLOYMENT = Reference("apps/v1", "Deployment", "shop", "web")
JOB = Reference("batch/v1", "Job", "shop", "report")
STUCK_POD = Reference("v1", "Pod", "shop", "p")
POD_IN_OTHER_NAMESPACE = Reference("v1", "Pod", "zoo", "neighbour")
CLAIM = Reference("v1", "PersistentVolumeClaim", "shop", "data")

DEPLOYMENT_PATH = "/apis/apps/v1/namespaces/shop/deployments/web"
JOBS_PATH = "/apis/batch/v1/namespaces/shop/jobs"

SELECTOR_PATCH = [{"op": "replace", "path": "/spec/template/spec/nodeSelector/pool", "value": "memory"}]
PATCH_DEPLOYMENT = Change("patch", DEPLOYMENT, SELECTOR_PATCH)
RESTART_DEPLOYMENT = Change("restart", DEPLOYMENT)
RECREATE_JOB = Change("recreate", JOB, SELECTOR_PATCH)


class ApplyResult(NamedTuple):
    """The exit code of `--apply`, and all that it told the user, with the error last."""

    code: int
    printed: str


class FakeCluster:
    """Fills a fake server with objects, reads them as unpend does, and applies fixes to them.

    A Deployment and a Job each have a stuck pod, because their nodeSelector is misspelled. Any write places all pods.
    """

    def __init__(self, server, kubeconfig_path, capsys):
        self.server = server
        self._capsys = capsys
        for manifest in _build_objects():
            manifest["metadata"]["resourceVersion"] = "1"
            server.objects.setdefault(REQUIRED_KINDS[manifest["kind"]].resource, []).append(manifest)
        server.after_write = self._place_all_pods
        kubeconfig = write_kubeconfig(kubeconfig_path, server.cluster, {"token": "t"})
        self._api = connect_to_cluster(ConnectionFlags(kubeconfig))
        self._view = view_of(Cluster(read_live_cluster(self._api, None)), "live", kubeconfig=kubeconfig, context="test")

    def build_proposal(self, *changes, subject=DEPLOYMENT, risk="low", delivery=None, **fields):
        cluster = self._view.cluster
        stuck_pod_name = "report-1" if subject == JOB else STUCK_POD.name
        return Proposal(
            id=compute_fix_id(changes),
            title="Do it",
            risk=risk,
            checked="",
            changes=list(changes),
            delivery=delivery or Delivery(),
            subject=cluster.get(REQUIRED_KINDS[subject.kind].type, subject.name, subject.namespace),
            unscheduled_pods=[cluster.get(Pod, stuck_pod_name, "shop")],
            passes_simulation=lambda _: True,
            **fields,
        )

    def apply(self, *changes, subject=DEPLOYMENT, **flags):
        """Applies a fix that is made of these changes."""
        return self.choose_and_apply([[self.build_proposal(*changes, subject=subject)]], **flags)

    def choose_and_apply(self, proposals, *, is_live=True, pick=None, yes=True, force=False):
        """Does what `--apply` does with a list of fixes for each workload, and checks that no secret is printed."""
        api = self._api if is_live else None
        error_message = ""
        try:
            code = apply_chosen_fix(proposals, self._view, api, pick=pick, yes=yes, force=force)
        except UnpendError as error:
            code = error.exit_code
            error_message = str(error)
        except KeyboardInterrupt:
            code = 130
        stdout, stderr = self._capsys.readouterr()
        printed = stderr + error_message
        assert not stdout
        assert SECRET not in printed
        return ApplyResult(code, printed)

    def edit_object(self, resource, name, **sections):
        """Merges fields into an object's metadata, spec or status, as someone else's write would."""
        manifest = self.server.find(resource, name)
        for section, fields in sections.items():
            manifest[section] = manifest.get(section, {}) | fields
        manifest["metadata"]["resourceVersion"] += "0"

    def edit_before_request(self, request, resource, name, **sections):
        """Calls `edit_object` just before a request is served. `request` is a key of the server's `faults`."""

        def edit_and_serve(handler):
            self.edit_object(resource, name, **sections)
            handler.serve()

        self.server.faults[request].append(edit_and_serve)

    def get_node_selector(self, resource, name):
        return self.server.find(resource, name)["spec"]["template"]["spec"]["nodeSelector"]

    @property
    def sent_methods(self):
        """The method of each request that is not a GET, such as "PATCH", or "dry PATCH" for a dry run."""
        requests = [request for request in self.server.requests if request.method != "GET"]
        return [f"dry {request.method}" if request.dry else request.method for request in requests]

    def _place_all_pods(self):
        for pod in self.server.objects["pods"]:
            pod["spec"]["nodeName"] = "n1"


def _build_objects():
    replica_set_owner = builders.owned_by("ReplicaSet", "web-1")
    return [
        _build_workload("Deployment", "web"),
        _build_workload("Job", "report", manualSelector=True),
        builders.pod(
            "p", labels={"app": "web"}, meta=replica_set_owner, status=builders.unschedulable_status("0/1 nodes")
        ),
        builders.pod("report-1", labels={"app": "report"}, meta=builders.owned_by("Job", "report")),
        builders.pod("neighbour", on="n1", namespace="zoo"),
        builders.claim(),
    ]


def _build_workload(kind, name, **spec):
    containers = [builders.container(env=[{"name": "TOKEN", "value": SECRET}])]
    template = {
        "metadata": {"labels": {"app": name}},
        "spec": {"nodeSelector": {"pool": "Memory"}, "containers": containers},
    }
    spec = {"selector": {"matchLabels": {"app": name}}, "template": template, **spec}
    return builders.api_object(kind, name, "shop", spec=spec, status={"updatedReplicas": 1})
