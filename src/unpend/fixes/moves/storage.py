"""Moves on claims that are missing or unbound, and on their classes and volumes. A bound claim is never touched.

The modules of `diagnosis.volumes` are imported late, because most searches meet no claim.
"""

from collections.abc import Iterator
from difflib import get_close_matches
from functools import partial

from unpend.cluster.cluster import Cluster
from unpend.diagnosis.blocked_nodes import BlockedNodes
from unpend.diagnosis.typos import find_similar_name
from unpend.fixes.moves.move import Impact, LowerBound, Move, StuckPod
from unpend.model.documents import to_document
from unpend.model.fixes import Change, Reference, Risk, reference_to
from unpend.model.objects.storage import (
    DEFAULT_CLASS_ANNOTATION,
    MANY_NODE_MODES,
    SELECTED_NODE_ANNOTATION,
    PersistentVolumeClaim,
    StorageClass,
)
from unpend.model.objects.workloads import StatefulSet
from unpend.model.patches import FieldPath, PatchOperation, make_remove_operation, make_set_operation, value_at
from unpend.scheduling import blockers
from unpend.scheduling.node_selection import find_nodes_in_allowed_topology, find_nodes_selected_by
from unpend.simulation.controllers.fix_target import FixTarget, RawObject
from unpend.simulation.volumes import list_claims_awaiting_default_class
from unpend.text.credentials import hide_credentials
from unpend.text.english import format_list
from unpend.text.redacted import contains_redacted_value

_RELEASE_CLAIM_COST = 1
_REUSE_VOLUME_COST = 1
_MARK_DEFAULT_CLASS_COST = 1.5
_MOUNT_SIMILAR_CLAIM_COST = 2
_CHANGE_CLAIM_COST = 2
_COPY_CLASS_COST = 3
_CHANGE_CLAIM_TEMPLATE_COST = 3.2
# Added to the last three for each class that is likelier than the one that they use.
_LESS_LIKELY_CLASS_COST = 0.5
CLAIM_BOUND = LowerBound("low", _RELEASE_CLAIM_COST)

_MAX_CLASSES_TO_TRY = 2
# How alike two names must be, by difflib's ratio, for a class to be tried before the default one.
_SIMILAR_CLASS_RATIO = 0.75
# It may try the pod before its own cache has the claim's new class, and then has no reason to try again.
_LATE_RETRY = "The scheduler may take up to 5 minutes to notice."
_CLAIM_TEMPLATES_PATH = ("spec", "volumeClaimTemplates")


def suggest_similar_claim(stuck: StuckPod, _group: BlockedNodes, blocker: blockers.ClaimMissing) -> Iterator[Move]:
    """Mounts an unused claim whose name is almost the missing one's."""
    missing_name = blocker.claim
    intended_name = _find_misspelt_name(missing_name, _list_unused_claims(stuck))
    if intended_name:
        yield Move(
            key=("mount", missing_name),
            title=f"mount claim {intended_name} in place of {missing_name}",
            risk="high",
            cost=_MOUNT_SIMILAR_CLAIM_COST,
            impact=Impact.WEAKENS_GUARANTEE,
            side_effects=(f"Check that claim {intended_name} holds the data that was meant.",),
            build_patch=partial(_replace_claim_name, missing_name, intended_name),
        )


def _list_unused_claims(stuck: StuckPod) -> list[str]:
    """Lists the names of the claims in the pod's namespace that no unfinished pod mounts."""
    namespace = stuck.pod.namespace
    pods = (pod for pod in stuck.cluster.pods if pod.namespace == namespace and not pod.is_finished)
    used_names = {name for pod in pods for name in pod.claim_names}
    names = (claim.name for claim in stuck.cluster.all(PersistentVolumeClaim) if claim.namespace == namespace)
    return sorted(name for name in names if name not in used_names)


def _find_misspelt_name(written: str, names: list[str]) -> str | None:
    """Names that differ by a number are no misspellings: they are another replica's claim, or another type of disk."""
    return find_similar_name(written, [name for name in names if _extract_digits(name) == _extract_digits(written)])


def _extract_digits(name: str) -> str:
    return "".join(filter(str.isdigit, name))


def _replace_claim_name(name: str, new_name: str, document: RawObject, spec_path: FieldPath) -> list[PatchOperation]:
    volumes = value_at(document, (*spec_path, "volumes")) or ()
    paths = [(*spec_path, "volumes", index, "persistentVolumeClaim", "claimName") for index in range(len(volumes))]
    return [make_set_operation(document, path, new_name) for path in paths if value_at(document, path) == name]


def suggest_claim_release(stuck: StuckPod, _group: BlockedNodes, blocker: blockers.OtherNodeSelected) -> Iterator[Move]:
    """Lets the scheduler choose again for a claim whose selected node does not exist."""
    claim = blocker.claim
    if claim.selected_node in stuck.cluster.nodes.position:
        return
    patch = [make_remove_operation(("metadata", "annotations", SELECTED_NODE_ANNOTATION))]
    yield Move(
        key=("claim", claim.name),
        title=f"release claim {claim.name} from the vanished node {claim.selected_node}",
        risk="low",
        cost=_RELEASE_CLAIM_COST,
        impact=Impact.CORRECTION,
        changes_before=[Change("patch", reference_to(claim), patch)],
    )


def suggest_released_volume(
    stuck: StuckPod, _group: BlockedNodes, blocker: blockers.ClaimUnbound | blockers.NoStaticVolume
) -> Iterator[Move]:
    """Lets a Released volume bind to the claim that it was meant for."""
    from unpend.diagnosis.volumes import static_volumes

    claim = blocker.claim
    volume = static_volumes.find_released_volume(stuck.cluster, claim)
    if volume is None:
        return
    risk: Risk
    if static_volumes.was_bound_to_namesake(volume, claim):
        title, risk = f"remove spec.claimRef.uid from volume {volume.name}", "low"
    else:
        title, risk = f"point spec.claimRef of volume {volume.name} to claim {claim.name}", "medium"
    yield Move(
        key=("volume", volume.name),
        title=title,
        risk=risk,
        cost=_REUSE_VOLUME_COST,
        impact=Impact.CORRECTION if risk == "low" else Impact.FREE,
        side_effects=(f"Claim {claim.name} binds within a minute, and gets the data that the deleted claim left.",),
        changes_before=[Change("patch", reference_to(volume), static_volumes.build_release_patch(volume, claim))],
    )


def suggest_default_class(stuck: StuckPod, _group: BlockedNodes, blocker: blockers.ClaimUnbound) -> Iterator[Move]:
    """Marks a class that works as the default, which a waiting claim with no class then gets."""
    from unpend.diagnosis.volumes.classes import has_default_class

    claim, cluster = blocker.claim, stuck.target.cluster
    if not claim.can_get_default_class or _wants_existing_volume(stuck, claim) or has_default_class(cluster):
        return
    waiting = cluster.cached(list_claims_awaiting_default_class)
    reach = "Every claim that names no class gets it from now on, in all namespaces."
    if len(waiting) > 1:
        names = format_list((other.full_name for other in waiting[:3]), 3, total=len(waiting))
        reach += f" So do those that wait: {names}."
    for likelier_classes, storage_class in enumerate(_list_working_classes(stuck, claim)):
        path = ("metadata", "annotations", DEFAULT_CLASS_ANNOTATION)
        patch = [make_set_operation(to_document(storage_class), path, "true")]
        yield Move(
            key="default class",
            title=f"mark StorageClass {storage_class.name} as the default",
            risk="medium",
            cost=_MARK_DEFAULT_CLASS_COST + likelier_classes * _LESS_LIKELY_CLASS_COST,
            impact=Impact.FREE,
            side_effects=(reach, _LATE_RETRY),
            changes_before=[Change("patch", reference_to(storage_class), patch)],
        )


def suggest_other_class(
    stuck: StuckPod, _group: BlockedNodes, blocker: blockers.ClaimUnbound | blockers.DelayedClaimBlocker
) -> Iterator[Move]:
    """Has a class that works make the claim's volume. The simulation tells whether the pod can then reach it."""
    claim = blocker.claim
    has_class_by_annotation = claim.class_name != (claim.spec.storage_class_name or "")
    if _wants_existing_volume(stuck, claim) or has_class_by_annotation:
        return
    for likelier_classes, storage_class in enumerate(_list_working_classes(stuck, claim)):
        for move in _suggest_ways_to_use_class(stuck, claim, storage_class):
            provisioner = f"Its volume is then made by {storage_class.provisioner}, as for class {storage_class.name}."
            yield move._replace(
                cost=move.cost + likelier_classes * _LESS_LIKELY_CLASS_COST,
                side_effects=(provisioner, *move.side_effects),
            )


def _wants_existing_volume(stuck: StuckPod, claim: PersistentVolumeClaim) -> bool:
    """Whether a new, empty volume would be the wrong one for the claim."""
    from unpend.diagnosis.volumes.static_volumes import find_released_volume, is_static_class

    cluster, name = stuck.cluster, claim.class_name
    # Such a name was made up to pair the claim with a volume.
    is_paired_by_name = name and not cluster.get(StorageClass, name) and is_static_class(cluster, name)
    return bool(
        claim.spec.volume_name or claim.spec.selector or is_paired_by_name or find_released_volume(cluster, claim)
    )


def _list_working_classes(stuck: StuckPod, claim: PersistentVolumeClaim) -> list[StorageClass]:
    """Lists the other classes with some sign that their driver can serve the claim, the likeliest first."""
    from unpend.diagnosis.volumes.classes import list_working_classes

    cluster = stuck.target.cluster
    useless_provisioners = set()
    own_class = stuck.cluster.get(StorageClass, claim.class_name)
    if own_class and own_class.volume_binding_mode == "Immediate":
        # It has had its chance to make this volume.
        useless_provisioners.add(own_class.provisioner)
    shared_modes = MANY_NODE_MODES.intersection(claim.spec.access_modes)

    def can_serve_claim(storage_class: StorageClass) -> bool:
        if storage_class.name == claim.class_name or storage_class.provisioner in useless_provisioners:
            return False
        # A disk is no stand-in for shared storage, and only a bound claim shows that a class offers that.
        return not shared_modes or storage_class.name in cluster.cached(_list_classes_that_offer, shared_modes)

    classes = list(filter(can_serve_claim, list_working_classes(cluster)))
    names = [storage_class.name for storage_class in classes]
    similar_names = get_close_matches(claim.class_name, names, n=1, cutoff=_SIMILAR_CLASS_RATIO)
    classes.sort(key=lambda candidate: (candidate.name not in similar_names, not candidate.is_default, candidate.name))
    classes.sort(key=lambda candidate: not _can_reach_selected_node(stuck, candidate))
    return classes[:_MAX_CLASSES_TO_TRY]


def _list_classes_that_offer(cluster: Cluster, access_modes: frozenset[str]) -> set[str]:
    claims = cluster.all(PersistentVolumeClaim)
    return {claim.class_name for claim in claims if claim.is_bound and access_modes.issubset(claim.spec.access_modes)}


def _can_reach_selected_node(stuck: StuckPod, storage_class: StorageClass) -> bool:
    """Whether the class may make a volume for some node that the pod's nodeSelector and node affinity allow."""
    if not storage_class.allowed_topologies:
        return True
    nodes = stuck.cluster.nodes
    return bool(find_nodes_selected_by(stuck.pod, nodes) & find_nodes_in_allowed_topology(storage_class, nodes))


def _suggest_ways_to_use_class(
    stuck: StuckPod, claim: PersistentVolumeClaim, storage_class: StorageClass
) -> Iterator[Move]:
    target = stuck.target
    is_class_missing = claim.class_name and not stuck.cluster.get(StorageClass, claim.class_name)
    if is_class_missing and _can_be_printed(storage_class):
        yield _build_copy_class_move(storage_class, claim.class_name)

    template_name = _find_claim_template(target, claim)
    # The simulation makes and changes claims too, and no command could reach those.
    is_as_in_cluster = claim is target.cluster.get(PersistentVolumeClaim, claim.name, claim.namespace)
    is_misspelt = is_class_missing and _find_misspelt_name(claim.class_name, [storage_class.name])
    impact = Impact.CORRECTION if is_misspelt else Impact.FREE
    if template_name is not None:
        yield _build_claim_template_move(target, template_name, storage_class)._replace(impact=impact)
    elif is_as_in_cluster and not claim.controller:
        yield _build_claim_move(claim, storage_class)._replace(impact=impact)


def _can_be_printed(storage_class: StorageClass) -> bool:
    """A copy is printed whole. Its parameters and mount options may hold a password, or a snapshot's placeholder."""
    from unpend.text.secrets import find_secrets

    document = to_document(storage_class)
    settings = [f"{path[-1]}={value}" for path, value in find_secrets(document) if path[0] != "metadata"]
    return not contains_redacted_value(document) and all(hide_credentials(text) == text for text in settings)


def _build_copy_class_move(storage_class: StorageClass, name: str) -> Move:
    reference = Reference("storage.k8s.io/v1", "StorageClass", None, name)
    manifest = to_document(storage_class) | {"apiVersion": reference.api_version, "metadata": {"name": name}}
    return Move(
        key=("storage class", name),
        title=f"create the StorageClass {name} as a copy of {storage_class.name}",
        risk="medium",
        cost=_COPY_CLASS_COST,
        impact=Impact.FREE,
        changes_before=[Change("create", reference, manifest=manifest)],
    )


def _build_claim_move(claim: PersistentVolumeClaim, storage_class: StorageClass) -> Move:
    patch = [make_set_operation(to_document(claim), ("spec", "storageClassName"), storage_class.name)]
    # A claim's class can be set once, and never changed.
    can_patch = claim.spec.storage_class_name is None
    if can_patch:
        title = f"give claim {claim.name} the class {storage_class.name}"
    else:
        title = f"recreate claim {claim.name} with class {storage_class.name}"
    return Move(
        key=("claim", claim.name),
        title=title,
        risk="low" if can_patch and storage_class.is_default else "medium",
        cost=_CHANGE_CLAIM_COST,
        impact=Impact.FREE,
        changes_before=[Change("patch" if can_patch else "recreate", reference_to(claim), patch)],
    )


def _build_claim_template_move(target: FixTarget, template_name: str, storage_class: StorageClass) -> Move:
    """Changes a StatefulSet's claim template, and deletes its claims that have no volume so that they are made anew."""
    deletions = [
        Change("delete", reference_to(claim))
        for claim in target.cluster.all(PersistentVolumeClaim)
        if _is_from_template(claim, target, template_name) and not claim.spec.volume_name
    ]
    return Move(
        key=("claim", template_name),
        title=f"recreate it with class {storage_class.name} in the claim template {template_name}",
        risk="medium",
        cost=_CHANGE_CLAIM_TEMPLATE_COST,
        impact=Impact.FREE,
        side_effects=("The claims that are deleted have no volume, so no data is lost.",),
        build_patch=partial(_set_template_class, template_name, storage_class.name),
        changes_before=deletions,
    )


def _find_claim_template(target: FixTarget, claim: PersistentVolumeClaim) -> str | None:
    """Returns the name of the StatefulSet's claim template that the claim was made from."""
    if not isinstance(target.subject, StatefulSet):
        return None
    for template in value_at(target.document, _CLAIM_TEMPLATES_PATH) or ():
        template_name: str = value_at(template, ("metadata", "name"))
        if _is_from_template(claim, target, template_name):
            return template_name
    return None


def _is_from_template(claim: PersistentVolumeClaim, target: FixTarget, template_name: str) -> bool:
    """A StatefulSet names its claims TEMPLATE-STATEFULSET-ORDINAL."""
    name_without_ordinal = claim.name.rpartition("-")[0]
    stateful_set = target.subject
    return claim.namespace == stateful_set.namespace and name_without_ordinal == f"{template_name}-{stateful_set.name}"


def _set_template_class(
    template_name: str, class_name: str, document: RawObject, _spec_path: FieldPath
) -> list[PatchOperation]:
    return [
        make_set_operation(document, (*_CLAIM_TEMPLATES_PATH, index, "spec", "storageClassName"), class_name)
        for index, template in enumerate(value_at(document, _CLAIM_TEMPLATES_PATH) or ())
        if value_at(template, ("metadata", "name")) == template_name
    ]
