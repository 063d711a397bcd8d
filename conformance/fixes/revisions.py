"""Reads a workload's earlier templates, from its ReplicaSets or its ControllerRevisions."""

import copy

from conformance.control_plane.state import Key, State, identify_target


def read_templates(state: State, workload: Key) -> dict[int, dict]:
    """Returns the template of each revision by its number, as `kubectl rollout undo` would write it."""
    templates = {}
    for replica_set in state.all("ReplicaSet"):
        if state.workload_of(replica_set) == workload:
            template = copy.deepcopy(replica_set["spec"]["template"])
            del template["metadata"]["labels"]["pod-template-hash"]
            templates[int(replica_set["metadata"]["annotations"]["deployment.kubernetes.io/revision"])] = template
    for revision in state.all("ControllerRevision"):
        if state.workload_of(revision) == workload:
            template = revision["data"]["spec"]["template"]
            templates[revision["revision"]] = {"metadata": template["metadata"], "spec": template["spec"]}
    return templates


def with_rollback_as_patch(change: dict, state: State) -> dict:
    """A rollback that would show a secret names only a revision. Any other change is returned as it is.

    Raises KeyError if the workload has no such revision.
    """
    if change["action"] != "assume" or "revision" not in (change["manifest"] or {}):
        return change
    template = read_templates(state, identify_target(change))[change["manifest"]["revision"]]
    return change | {"action": "patch", "patch": [{"op": "replace", "path": "/spec/template", "value": template}]}
