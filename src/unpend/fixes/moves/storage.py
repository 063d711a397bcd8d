"""Moves on claims that have no volume yet, and on their classes. A bound claim is never touched."""

from collections.abc import Iterator
from difflib import get_close_matches
from functools import partial

from unpend.diagnosis.claims import driver_is_absent
from unpend.diagnosis.hints import misspelt
from unpend.fixes.moves.move import Impasse, Move
from unpend.fixes.units import Document
from unpend.model.changes import Change, Reference, reference
from unpend.model.documents import document_of
from unpend.model.patches import Operation, Path, removing, setting, value_at
from unpend.model.redacted import holds_redacted
from unpend.model.storage import NO_PROVISIONER, SELECTED_NODE, PersistentVolumeClaim, StorageClass
from unpend.model.workloads import StatefulSet
from unpend.scheduling import blockers as b

CLAIM_TEMPLATES = ("spec", "volumeClaimTemplates")
_MOST_CLASSES = 2


def for_claim(impasse: Impasse, blocker: b.Blocker) -> Iterator[Move]:
    match blocker:
        case b.ClaimMissing(name):
            yield from _renamed(impasse, name)
        case b.OtherNodeSelected(claim) if claim.selected_node not in impasse.cluster.nodes.position:
            change = Change("patch", reference(claim), [removing(("metadata", "annotations", SELECTED_NODE))])
            title = f"release claim {claim.name} from the vanished node {claim.selected_node}"
            yield Move(("claim", claim.name), title, "low", 1, before=[change])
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


def _working_classes(impasse: Impasse, claim: PersistentVolumeClaim) -> list[StorageClass]:
    """Those with some sign that their driver works, the likeliest first. A disk is no stand-in for shared storage."""
    cluster, own = impasse.unit.cluster, impasse.cluster.get(StorageClass, claim.class_name)
    bound = [other for other in cluster.all(PersistentVolumeClaim) if other.bound]
    shared = {"ReadWriteMany", "ReadOnlyMany"}.intersection(claim.spec.access_modes)
    proven = {other.class_name for other in bound if shared <= set(other.spec.access_modes)}
    stalled = own.provisioner if own and own.volume_binding_mode == "Immediate" else NO_PROVISIONER
    classes = [
        one
        for one in cluster.all(StorageClass)
        if one.name != claim.class_name and one.provisioner not in (NO_PROVISIONER, stalled)
        if one.name in proven or not (shared or driver_is_absent(cluster, one.provisioner))
    ]
    similar = get_close_matches(claim.class_name, [one.name for one in classes], 1, 0.75)
    return sorted(classes, key=lambda one: (one.name not in similar, not one.is_default, one.name))[:_MOST_CLASSES]


def _to_class(impasse: Impasse, claim: PersistentVolumeClaim, other: StorageClass, extra: float) -> Iterator[Move]:
    unit, wanted = impasse.unit, claim.class_name
    effects = (f"Its volume is then made by {other.provisioner}, as for class {other.name}.",)
    if wanted and not impasse.cluster.get(StorageClass, wanted) and not holds_redacted(document_of(other)):
        named = Reference("storage.k8s.io/v1", "StorageClass", None, wanted)
        manifest = document_of(other) | {"apiVersion": named.api_version, "metadata": {"name": wanted}}
        title = f"create the StorageClass {wanted} as a copy of {other.name}"
        yield Move(
            ("class", wanted), title, "medium", 3 + extra, effects, before=[Change("create", named, manifest=manifest)]
        )
    if isinstance(unit.subject, StatefulSet) and (made := _made_from_template(impasse, claim)):
        template, claims = made
        title = f"recreate it with class {other.name} in the claim template {template}"
        deletions = [Change("delete", reference(one)) for one in claims]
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
        patch = [setting(document_of(claim), ("spec", "storageClassName"), other.name)]
        # A class can be set once, and never changed.
        unset = claim.spec.storage_class_name is None
        change = Change("patch" if unset else "recreate", reference(claim), patch)
        title = f"{'give' if unset else 'recreate'} claim {claim.name} {'the' if unset else 'with'} class {other.name}"
        yield Move(
            ("claim", claim.name),
            title,
            "low" if unset and other.is_default else "medium",
            2 + extra,
            effects,
            before=[change],
        )


def _made_from_template(
    impasse: Impasse, claim: PersistentVolumeClaim
) -> tuple[str, list[PersistentVolumeClaim]] | None:
    """The claim template's name, and those of its claims that exist and have no volume."""
    unit = impasse.unit
    for template in value_at(unit.document, CLAIM_TEMPLATES) or ():
        name = value_at(template, ("metadata", "name"))
        prefix = f"{name}-{unit.subject.name}"
        if claim.name.rpartition("-")[0] == prefix:
            siblings = (one for one in unit.cluster.all(PersistentVolumeClaim) if one.namespace == claim.namespace)
            return name, [one for one in siblings if one.name.rpartition("-")[0] == prefix and not one.spec.volume_name]
    return None


def _set_class(template: str, class_name: str, document: Document, _spec: Path) -> list[Operation]:
    written = enumerate(value_at(document, CLAIM_TEMPLATES) or ())
    positions = [at for at, one in written if value_at(one, ("metadata", "name")) == template]
    return [setting(document, (*CLAIM_TEMPLATES, at, "spec", "storageClassName"), class_name) for at in positions]


def _renamed(impasse: Impasse, name: str) -> Iterator[Move]:
    cluster, namespace = impasse.cluster, impasse.pod.namespace
    in_use = {
        used for pod in cluster.pods if pod.namespace == namespace and not pod.finished for used in pod.claim_names
    }
    idle = sorted(
        one.name for one in cluster.all(PersistentVolumeClaim) if one.namespace == namespace and one.name not in in_use
    )
    # Claims that differ by a number are different replicas' data, not misspellings.
    digits = "".join(filter(str.isdigit, name))
    if meant := misspelt(name, [one for one in idle if "".join(filter(str.isdigit, one)) == digits]):
        effects = (f"Check that claim {meant} holds the data that was meant.",)
        title = f"mount claim {meant} in place of {name}"
        yield Move(("mount", name), title, "high", 2, effects, partial(_mount, name, meant))


def _mount(name: str, meant: str, document: Document, spec: Path) -> list[Operation]:
    volumes = range(len(value_at(document, (*spec, "volumes")) or ()))
    paths = [(*spec, "volumes", at, "persistentVolumeClaim", "claimName") for at in volumes]
    return [setting(document, path, meant) for path in paths if value_at(document, path) == name]
