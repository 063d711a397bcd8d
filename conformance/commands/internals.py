"""The only module of these tests that calls unpend other than through its command line.

The tests of `--apply` and of the printed commands need fixes that no search would find, so they make them by hand.
"""

from collections import defaultdict

from msgspec.structs import asdict

from conformance.objects import name_of, namespace_of
from tests.support.views import view_of
from unpend.applying.apply_command import apply_chosen_fix
from unpend.applying.object_client import ObjectClient
from unpend.cluster.cluster import Cluster
from unpend.cluster.inventory import Inventory
from unpend.delivery.dispatch import deliver_fix
from unpend.delivery.kubectl.command_lines import build_kubectl_commands
from unpend.delivery.kubectl.server_fields import without_server_fields
from unpend.errors import UnpendError
from unpend.fixes.proposal import Proposal
from unpend.model.connection_flags import ConnectionFlags
from unpend.model.documents import from_document
from unpend.model.fixes import Change, Reference, compute_fix_id
from unpend.model.kinds import REQUIRED_KINDS
from unpend.model.objects.nodes import Node
from unpend.model.objects.pods import Pod
from unpend.sources.api.client import ApiStatusError
from unpend.sources.api.cluster_reader import read_live_cluster
from unpend.sources.api.connection import connect_to_cluster
from unpend.sources.api.paged_lists import PAGE_SIZE
from unpend.sources.config_files import ConfigFiles
from unpend.sources.dumps.dump_reader import read_dumps

__all__ = [
    "PAGE_SIZE",
    "REQUIRED_KINDS",
    "ApiStatusError",
    "ConfigFiles",
    "ConnectionFlags",
    "Node",
    "Pod",
    "apply_changes",
    "build_commands",
    "deliver_changes",
    "make_change",
    "read_dumps",
    "send_patch",
    "skip_retry_pauses",
    "without_server_fields",
]


def make_change(action, manifest, patch=None):
    target = Reference(manifest["apiVersion"], manifest["kind"], namespace_of(manifest), name_of(manifest))
    return Change(action, target, patch, manifest if action == "create" else None)


def build_commands(changes, known_objects, flags):
    """Returns the kubectl commands that unpend prints for the changes, when it has read these objects."""
    return build_kubectl_commands(changes, view_of(_make_cluster(known_objects), **asdict(flags)))


def deliver_changes(subject, changes, flags, *, files=None, policy_api=None):
    """Returns the delivered proposals for a fix of `subject`, which is the only object that unpend has read."""
    cluster = _make_cluster([subject], policy_api)
    proposal = _make_proposal(cluster, subject, changes)
    return deliver_fix(proposal, view_of(cluster, **asdict(flags)), files or ConfigFiles())


def apply_changes(kubeconfig, subject, changes, after_reading):
    """Does what `fix --apply --yes` does, and returns its exit code and error message.

    `after_reading` is called between reading the cluster and changing it.
    """
    api = connect_to_cluster(ConnectionFlags(str(kubeconfig)))
    cluster = Cluster(read_live_cluster(api, namespace_of(subject)))
    proposal = _make_proposal(cluster, subject, changes)
    after_reading()
    view = view_of(cluster, "live", kubeconfig=str(kubeconfig), context=api.context)
    try:
        return apply_chosen_fix([[proposal]], view, api, pick=None, yes=True, force=False), ""
    except UnpendError as error:
        return error.exit_code, str(error)
    except KeyboardInterrupt:
        return 130, ""


def skip_retry_pauses(monkeypatch):
    """Lets a request that fails be sent again at once."""
    monkeypatch.setattr("unpend.sources.api.client.sleep", lambda _seconds: None)
    monkeypatch.setattr("unpend.applying.writes.sleep", lambda _seconds: None)


def send_patch(kubeconfig, change, resource_version):
    """Sends a patch as `--apply` does, for an object that was read at this version."""
    client = ObjectClient(connect_to_cluster(ConnectionFlags(str(kubeconfig))))
    client.patch(change.object, change.patch, resource_version)


def _make_cluster(objects, policy_api=None):
    by_kind = defaultdict(list)
    for manifest in objects:
        by_kind[manifest["kind"]].append(from_document(manifest, REQUIRED_KINDS[manifest["kind"]].type))
    return Cluster(Inventory(dict(by_kind), mutating_policy_api=policy_api))


def _make_proposal(cluster, subject, changes):
    """Makes a fix that is meant to place every waiting pod in the subject's namespace."""
    namespace = namespace_of(subject)
    return Proposal(
        id=compute_fix_id(changes),
        title="Do it",
        risk="low",
        checked="",
        changes=changes,
        subject=cluster.get(REQUIRED_KINDS[subject["kind"]].type, name_of(subject), namespace),
        unscheduled_pods=[pod for pod in cluster.pods if pod.namespace == namespace and not pod.spec.node_name],
        passes_simulation=lambda _: True,
    )
