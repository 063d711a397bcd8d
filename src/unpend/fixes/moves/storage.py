"""Moves on claims that have no volume yet, and on their classes. A bound claim is never touched."""

from collections.abc import Iterator
from difflib import get_close_matches
from functools import partial

from unpend.diagnosis.typos import find_similar_name
from unpend.diagnosis.unbound_claims import is_driver_unregistered
from unpend.fixes.moves.move import Move, StuckPod
from unpend.model.documents import to_document
from unpend.model.fixes import Change, Reference, reference_to
from unpend.model.objects.storage import NO_PROVISIONER, SELECTED_NODE_ANNOTATION, PersistentVolumeClaim, StorageClass
from unpend.model.objects.workloads import StatefulSet
from unpend.model.patches import FieldPath, PatchOperation, make_remove_operation, make_set_operation, value_at
from unpend.scheduling import blockers as b
from unpend.simulation.fix_target import RawObject
from unpend.text.redacted import contains_redacted_value

CLAIM_TEMPLATES_PATH = ("spec", "volumeClaimTemplates")
_MOST_CLASSES = 2


def suggest_claim_moves(impasse: StuckPod, blocker: b.Blocker) -> Iterator[Move]:
    match blocker:
        case b.ClaimMissing(name):
            yield from _renamed(impasse, name)
        case b.OtherNodeSelected(claim) if claim.selected_node not in impasse.cluster.nodes.position:
            change = Change(
                "patch",
                reference_to(claim),
                [make_remove_operation(("metadata", "annotations", SELECTED_NODE_ANNOTATION))],
            )
            title = f"release claim {claim.name} from the vanished node {claim.selected_node}"
            yield Move(("claim", claim.name), title, "low", 1, changes_before=[change])
        case (
            b.ClaimUnbound(claim)
            | b.NoStaticVolume(claim)
            | b.OutsideAllowedTopology(claim)
            | b.NoStorageCapacity(claim)
        ):
            spec = claim.spec
            if not spec.volume_name and not spec.selector and claim.class_name == (spec.storage_class_name or ""):
                for position, other in enumerate(_working_classes(impasse, claim)):
                    yield from _to_class(impasse, claim, other, position / 2)


def _working_classes(impasse: StuckPod, claim: PersistentVolumeClaim) -> list[StorageClass]:
    """Those with some sign that their driver works, the likeliest first. A disk is no stand-in for shared storage."""
    cluster, own = impasse.target.cluster, impasse.cluster.get(StorageClass, claim.class_name)
    bound = [other for other in cluster.all(PersistentVolumeClaim) if other.is_bound]
    shared = {"ReadWriteMany", "ReadOnlyMany"}.intersection(claim.spec.access_modes)
    proven = {other.class_name for other in bound if shared <= set(other.spec.access_modes)}
    stalled = own.provisioner if own and own.volume_binding_mode == "Immediate" else NO_PROVISIONER
    classes = [
        one
        for one in cluster.all(StorageClass)
        if one.name != claim.class_name and one.provisioner not in (NO_PROVISIONER, stalled)
        if one.name in proven or not (shared or is_driver_unregistered(cluster, one.provisioner))
    ]
    similar = get_close_matches(claim.class_name, [one.name for one in classes], 1, 0.75)
    return sorted(classes, key=lambda one: (one.name not in similar, not one.is_default, one.name))[:_MOST_CLASSES]


def _to_class(impasse: StuckPod, claim: PersistentVolumeClaim, other: StorageClass, extra: float) -> Iterator[Move]:
    unit, wanted = impasse.target, claim.class_name
    effects = (f"Its volume is then made by {other.provisioner}, as for class {other.name}.",)
    if wanted and not impasse.cluster.get(StorageClass, wanted) and not contains_redacted_value(to_document(other)):
        named = Reference("storage.k8s.io/v1", "StorageClass", None, wanted)
        manifest = to_document(other) | {"apiVersion": named.api_version, "metadata": {"name": wanted}}
        title = f"create the StorageClass {wanted} as a copy of {other.name}"
        yield Move(
            ("class", wanted),
            title,
            "medium",
            3 + extra,
            effects,
            changes_before=[Change("create", named, manifest=manifest)],
        )
    if isinstance(unit.subject, StatefulSet) and (made := _made_from_template(impasse, claim)):
        template, claims = made
        title = f"recreate it with class {other.name} in the claim template {template}"
        deletions = [Change("delete", reference_to(one)) for one in claims]
        empty = "The claims that are deleted have no volume, so no data is lost."
        yield Move(
            ("claim", template),
            title,
            "medium",
            3.2 + extra,
            (*effects, empty),
            partial(_set_class, template, other.name),
            deletions,
        )
    elif claim is unit.cluster.get(PersistentVolumeClaim, claim.name, claim.namespace) and not claim.controller:
        patch = [make_set_operation(to_document(claim), ("spec", "storageClassName"), other.name)]
        # A class can be set once, and never changed.
        unset = claim.spec.storage_class_name is None
        change = Change("patch" if unset else "recreate", reference_to(claim), patch)
        title = f"{'give' if unset else 'recreate'} claim {claim.name} {'the' if unset else 'with'} class {other.name}"
        yield Move(
            ("claim", claim.name),
            title,
            "low" if unset and other.is_default else "medium",
            2 + extra,
            effects,
            changes_before=[change],
        )


def _made_from_template(
    impasse: StuckPod, claim: PersistentVolumeClaim
) -> tuple[str, list[PersistentVolumeClaim]] | None:
    """The claim template's name, and those of its claims that exist and have no volume."""
    unit = impasse.target
    for template in value_at(unit.document, CLAIM_TEMPLATES_PATH) or ():
        name = value_at(template, ("metadata", "name"))
        prefix = f"{name}-{unit.subject.name}"
        if claim.name.rpartition("-")[0] == prefix:
            siblings = (one for one in unit.cluster.all(PersistentVolumeClaim) if one.namespace == claim.namespace)
            return name, [one for one in siblings if one.name.rpartition("-")[0] == prefix and not one.spec.volume_name]
    return None


def _set_class(template: str, class_name: str, document: RawObject, _spec: FieldPath) -> list[PatchOperation]:
    written = enumerate(value_at(document, CLAIM_TEMPLATES_PATH) or ())
    positions = [at for at, one in written if value_at(one, ("metadata", "name")) == template]
    return [
        make_set_operation(document, (*CLAIM_TEMPLATES_PATH, at, "spec", "storageClassName"), class_name)
        for at in positions
    ]


def _renamed(impasse: StuckPod, name: str) -> Iterator[Move]:
    cluster, namespace = impasse.cluster, impasse.pod.namespace
    in_use = {
        used for pod in cluster.pods if pod.namespace == namespace and not pod.is_finished for used in pod.claim_names
    }
    idle = sorted(
        one.name for one in cluster.all(PersistentVolumeClaim) if one.namespace == namespace and one.name not in in_use
    )
    # Claims that differ by a number are different replicas' data, not misspellings.
    digits = "".join(filter(str.isdigit, name))
    if meant := find_similar_name(name, [one for one in idle if "".join(filter(str.isdigit, one)) == digits]):
        effects = (f"Check that claim {meant} holds the data that was meant.",)
        title = f"mount claim {meant} in place of {name}"
        yield Move(("mount", name), title, "high", 2, effects, partial(_mount, name, meant))


def _mount(name: str, meant: str, document: RawObject, spec: FieldPath) -> list[PatchOperation]:
    volumes = range(len(value_at(document, (*spec, "volumes")) or ()))
    paths = [(*spec, "volumes", at, "persistentVolumeClaim", "claimName") for at in volumes]
    return [make_set_operation(document, path, meant) for path in paths if value_at(document, path) == name]
