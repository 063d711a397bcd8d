"""Proposals that no search made, for the tests of delivery."""

from collections import defaultdict

from tests.support.builders import api_object, container
from tests.support.views import view_of
from unpend.cluster.cluster import Cluster
from unpend.cluster.inventory import Inventory
from unpend.delivery.dispatch import deliver_fix
from unpend.fixes.proposal import Proposal
from unpend.model.documents import from_document
from unpend.model.fixes import Change, Reference, compute_fix_id
from unpend.model.kinds import REQUIRED_KINDS
from unpend.sources.config_files import ConfigFiles

CPU_PATH = "/spec/template/spec/containers/1/resources/requests/cpu"
LOWER_CPU = [{"op": "replace", "path": CPU_PATH, "value": "50m"}]


def deployment(meta=None, name="web", **pod_spec):
    """A Deployment as the server has it, with its defaults."""
    containers = [
        container("proxy"),
        container("app", {"cpu": "500m"}, ports=[{"containerPort": 80, "protocol": "TCP"}]),
    ]
    template = {"spec": {"containers": containers, "dnsPolicy": "ClusterFirst", **pod_spec}}
    strategy = {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": "25%", "maxUnavailable": "25%"}}
    return api_object(
        "Deployment", name, "shop", meta, spec={"replicas": 2, "strategy": strategy, "template": template}
    )


def make_view(*manifests, policy_api=None, **connection_flags):
    by_kind = defaultdict(list)
    for manifest in manifests:
        by_kind[manifest["kind"]].append(from_document(manifest, REQUIRED_KINDS[manifest["kind"]].type))
    return view_of(Cluster(Inventory(dict(by_kind), mutating_policy_api=policy_api)), **connection_flags)


def make_change(manifest, patch=None, action="patch"):
    metadata = manifest["metadata"]
    target = Reference(manifest["apiVersion"], manifest["kind"], metadata.get("namespace"), metadata["name"])
    return Change(action, target, patch, manifest if action == "create" else None)


def make_proposal(view, subject, changes, waiting=(), passes_simulation=lambda _: True):
    def find_live(manifest):
        metadata = manifest["metadata"]
        return view.cluster.get(REQUIRED_KINDS[manifest["kind"]].type, metadata["name"], metadata["namespace"])

    return Proposal(
        id=compute_fix_id(changes),
        title="Ask for less",
        risk="low",
        checked="",
        changes=changes,
        subject=find_live(subject),
        unscheduled_pods=[find_live(pod) for pod in waiting],
        passes_simulation=passes_simulation,
    )


def deliver(manifests, changes=None, config_files=None, passes_simulation=lambda _: True, policy_api=None):
    """Delivers a fix of the first object, which by default lowers its CPU request."""
    view = make_view(*manifests, policy_api=policy_api)
    changes = changes or [make_change(manifests[0], LOWER_CPU)]
    proposal = make_proposal(view, manifests[0], changes, passes_simulation=passes_simulation)
    return deliver_fix(proposal, view, config_files or ConfigFiles())
