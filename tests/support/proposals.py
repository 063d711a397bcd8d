"""Hand-built proposals, for the tests of delivery."""

from collections import defaultdict

from tests.support.builders import container, thing
from tests.support.views import view_of
from unpend.cluster.cluster import Cluster
from unpend.cluster.inventory import Inventory
from unpend.delivery.config_files import ConfigFiles
from unpend.delivery.dispatch import deliver_fixes
from unpend.fixes.proposal import Proposal
from unpend.model.connection_flags import ConnectionFlags
from unpend.model.documents import from_document
from unpend.model.fixes import Change, Fix, Reference, compute_fix_id
from unpend.model.kinds import REQUIRED_KINDS

CPU = "/spec/template/spec/containers/1/resources/requests/cpu"


def lowered():
    return [{"op": "replace", "path": CPU, "value": "50m"}]


def deployment(meta=None, name="web", **pod_spec):
    """As the server has it, with its defaults."""
    containers = [
        container("proxy"),
        container("app", {"cpu": "500m"}, ports=[{"containerPort": 80, "protocol": "TCP"}]),
    ]
    template = {"spec": {"containers": containers, "dnsPolicy": "ClusterFirst", **pod_spec}}
    strategy = {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": "25%", "maxUnavailable": "25%"}}
    return thing("Deployment", name, "shop", meta, spec={"replicas": 2, "strategy": strategy, "template": template})


def setting_of(*objects, policy_api=None):
    by_kind = defaultdict(list)
    for one in objects:
        by_kind[one["kind"]].append(from_document(one, REQUIRED_KINDS[one["kind"]].type))
    return view_of(Cluster(Inventory(dict(by_kind), mutating_policy_api=policy_api)))


def change_of(manifest, patch=None, action="patch"):
    metadata = manifest["metadata"]
    target = Reference(manifest["apiVersion"], manifest["kind"], metadata.get("namespace"), metadata["name"])
    return Change(action, target, patch, manifest if action == "create" else None)


def proposal_for(view, subject, changes, waiting=(), works=lambda _: True):
    def live(one):
        return view.cluster.get(REQUIRED_KINDS[one["kind"]].type, one["metadata"]["name"], one["metadata"]["namespace"])

    fix = Fix(id=compute_fix_id(changes), title="Ask for less", risk="low", checked="", changes=changes)
    return Proposal(
        fix=fix, subject=live(subject), unscheduled_pods=[live(one) for one in waiting], passes_simulation=works
    )


def delivered(objects, changes=None, places=None, works=lambda _: True, **circumstances):
    """The first object is the subject, and by default its CPU request is lowered."""
    view = setting_of(*objects, **circumstances)
    proposal = proposal_for(view, objects[0], changes or [change_of(objects[0], lowered())], works=works)
    return deliver_fixes([proposal], view, places or ConfigFiles(), ConnectionFlags())
