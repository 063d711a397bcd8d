"""A claim that depends on a volume that exists already: one that it names, one that is Released, or any free one."""

from collections.abc import Iterator
from typing import NamedTuple, Self

from unpend.catalog.causes import volumes as causes
from unpend.cluster.cluster import Cluster
from unpend.diagnosis.blocker_phrases import describe_claim
from unpend.diagnosis.causes import SharedCause
from unpend.diagnosis.volumes.problems import VolumeProblem, VolumeRemedy
from unpend.messages.parsing import parse_single_reason
from unpend.messages.signatures.claims import STORAGE_CLASS_MISSING, VOLUME_BOUND_ELSEWHERE
from unpend.messages.signatures.signature import Meaning
from unpend.model.objects.storage import NO_PROVISIONER, PersistentVolume, PersistentVolumeClaim, StorageClass
from unpend.model.patches import PatchOperation, make_remove_operation
from unpend.model.quantities import to_scheduler_units
from unpend.model.selectors import Requirements, labels_match
from unpend.scheduling.blockers import NoStaticVolume
from unpend.scheduling.filters.volume_binding import find_candidate_volumes
from unpend.text.english import format_amount, format_count, format_list
from unpend.text.notes import NoteKind, to_compact_json


class _VolumeRequest(NamedTuple):
    """What a claim asks of a volume. Many claims ask the same, and share one search."""

    class_name: str
    size: int
    access_modes: tuple[str, ...]
    volume_mode: str
    attributes_class_name: str
    selector: Requirements

    @classmethod
    def from_claim(cls, claim: PersistentVolumeClaim) -> Self:
        spec = claim.spec
        # A claim that names its volume is not held to its selector.
        selector = spec.selector.requirements if spec.selector and not spec.volume_name else ()
        return cls(
            claim.class_name,
            claim.size,
            spec.access_modes,
            spec.volume_mode,
            spec.volume_attributes_class_name,
            selector,
        )

    def list_mismatches(self, volume: PersistentVolume) -> list[str]:
        """Clauses that follow the volume's name."""
        return list(self._find_mismatches(volume))

    def _find_mismatches(self, volume: PersistentVolume) -> Iterator[str]:
        spec = volume.spec
        if volume.class_name != self.class_name:
            yield f"has {_name_class(volume.class_name)} where the claim has {_name_class(self.class_name)}"
        if volume.size < self.size:
            yield f"holds {_format_size(volume.size)} of the {_format_size(self.size)} that the claim needs"
        if lacking := [mode for mode in self.access_modes if mode not in spec.access_modes]:
            yield f"offers {format_list(spec.access_modes)} but not {format_list(lacking)}"
        if spec.volume_mode != self.volume_mode:
            yield f"has the volumeMode {spec.volume_mode} where the claim has {self.volume_mode}"
        if spec.volume_attributes_class_name != self.attributes_class_name:
            yield "has another volumeAttributesClassName"
        if not labels_match(self.selector, volume.metadata.labels):
            yield f"does not match the claim's selector {', '.join(map(str, self.selector))}"
        if volume.metadata.deletion_timestamp:
            yield "is being deleted"


def is_static_class(cluster: Cluster, name: str) -> bool:
    """Whether claims of this class get only volumes that someone made.

    A name such as `manual` needs no StorageClass, if it only pairs claims with volumes.
    """
    if storage_class := cluster.get(StorageClass, name):
        return storage_class.provisioner == NO_PROVISIONER
    return not cluster.why_unread_or_omitted(StorageClass) and name in cluster.cached(_list_classes_of_spare_volumes)


def find_released_volume(cluster: Cluster, claim: PersistentVolumeClaim) -> PersistentVolume | None:
    """The volume that was meant for this claim, if only its memory of a deleted claim keeps the two apart.

    That is the volume that the claim names, or else one that an earlier claim of the same name has left. A class that
    makes volumes gives the claim a new one, so there the old one is not in the way.
    """
    if claim.spec.volume_name:
        volumes = list(filter(None, [cluster.get(PersistentVolume, claim.spec.volume_name)]))
    elif not claim.class_name or is_static_class(cluster, claim.class_name):
        volumes = cluster.cached(_group_by_claim).get((claim.namespace, claim.name), [])
    else:
        return None
    request = _VolumeRequest.from_claim(claim)
    usable = (volume for volume in volumes if _is_kept(volume, claim) and not request.list_mismatches(volume))
    return next(usable, None)


def build_release_patch(volume: PersistentVolume, claim: PersistentVolumeClaim) -> list[PatchOperation]:
    """Reserves the volume for this claim alone. The test fails if the volume has been bound again meanwhile."""
    uid = volume.spec.claim_ref.uid if volume.spec.claim_ref else ""
    test = {"op": "test", "path": "/spec/claimRef/uid", "value": uid}
    if was_bound_to_namesake(volume, claim):
        return [test, make_remove_operation(("spec", "claimRef", "uid"))]
    return [
        test,
        {"op": "replace", "path": "/spec/claimRef", "value": {"namespace": claim.namespace, "name": claim.name}},
    ]


def was_bound_to_namesake(volume: PersistentVolume, claim: PersistentVolumeClaim) -> bool:
    return _name_holder(volume) == claim.full_name


def explain_released_volume(claim: PersistentVolumeClaim, volume: PersistentVolume) -> VolumeProblem:
    if was_bound_to_namesake(volume, claim):
        holder, action = "a deleted claim of the same name", "Remove spec.claimRef.uid from the volume"
    else:
        holder, action = f"the deleted claim {_name_holder(volume)}", "Point the volume's spec.claimRef to this claim"
    wants = "asks for" if claim.spec.volume_name else "matches"
    text = f"{action}. The claim then binds within a minute, and gets the data that is on the volume:"
    return VolumeProblem(
        f"claim {claim.name} {wants} volume {volume.name}, which is Released and still points to {holder}",
        VOLUME_BOUND_ELSEWHERE.cause_code,
        "its volume is Released from a deleted claim",
        (VolumeRemedy(text, _list_patch_arguments(volume, claim), kind=NoteKind.UNCHECKED_FIX),),
    )


def explain_named_volume(cluster: Cluster, claim: PersistentVolumeClaim) -> VolumeProblem:
    """For a claim with a volumeName, for which `find_released_volume` finds nothing."""
    opening = f"claim {claim.name} asks for volume {claim.spec.volume_name}, which"
    volume = cluster.get(PersistentVolume, claim.spec.volume_name)
    if volume is None and not cluster.why_unread_or_omitted(PersistentVolume):
        remedy = VolumeRemedy("Create that PersistentVolume, or make the claim again with another volumeName or none.")
        return VolumeProblem(
            f"{opening} does not exist",
            causes.NAMED_VOLUME_MISSING.code,
            "the volume that its claim names is missing",
            (remedy,),
        )
    if volume and _is_reserved_for_another(volume, claim):
        return _explain_reserved_volume(opening, claim, volume)
    if volume and (mismatches := _VolumeRequest.from_claim(claim).list_mismatches(volume)):
        remedy = VolumeRemedy(
            "Make the claim again so that it matches the volume: these fields of a claim cannot be changed."
        )
        brief = "its claim does not match the volume that it names"
        return VolumeProblem(f"{opening} {format_list(mismatches)}", causes.VOLUME_MISMATCH.code, brief, (remedy,))
    if volume is None and (meaning := _read_binding_refusal(cluster, claim)):
        clause = f"{opening} is reserved for another claim"
        return VolumeProblem(clause, meaning.cause_code, meaning.brief, (VolumeRemedy(meaning.advice),))
    remedy = VolumeRemedy("The claim's events may say why:", ("describe", "pvc", claim.name), claim.namespace)
    brief = "its claim is not bound to the volume that it names"
    return VolumeProblem(
        f"{opening} is not bound to it yet", causes.NAMED_VOLUME_UNBOUND.code, brief, (remedy,), is_lasting=False
    )


def explain_lack_of_free_volume(cluster: Cluster, claim: PersistentVolumeClaim) -> VolumeProblem:
    """For a claim whose class makes no volumes."""
    name = claim.class_name
    has_class = cluster.get(StorageClass, name) is not None
    creates_none = f"class {name} creates none" if has_class else f"there is no StorageClass {name} to create one"
    clause = f"{describe_claim(claim)} matches no free PersistentVolume, and {creates_none}"
    mismatch = _describe_stranded_volume(cluster, claim) or describe_near_miss(cluster, claim)
    if mismatch:
        clause += f": {mismatch}"
    elif (count := cluster.cached(_count_volumes, name)) and not find_candidate_volumes(cluster, claim):
        clause += f": of the class's {format_count(count, 'volume')}, none is free"
    creation = VolumeRemedy(f"Create a PersistentVolume of class {name} for each claim, with its size and access mode.")
    shared = f"Class {name} has no free PersistentVolume for their claims, and creates none."
    return VolumeProblem(
        clause,
        NoStaticVolume.CODE if has_class else STORAGE_CLASS_MISSING.cause_code,
        f"class {name} has no free volume that matches",
        (creation, *advise_on_released_match(cluster, claim)),
        SharedCause(shared, is_complete=not mismatch),
    )


def advise_on_released_match(cluster: Cluster, claim: PersistentVolumeClaim) -> tuple[VolumeRemedy, ...]:
    """Points to a volume that a claim of another name has left. Its data may be anyone's, so this is never a fix."""
    released = cluster.cached(_find_matching_released_volume, _VolumeRequest.from_claim(claim))
    if released is None:
        return ()
    text = (
        f"Volume {released.name} would match, but is Released from the deleted claim {_name_holder(released)}. "
        "If this claim may have the data that is on it:"
    )
    return (VolumeRemedy(text, _list_patch_arguments(released, claim)),)


def list_reachable_candidates(cluster: Cluster, claim: PersistentVolumeClaim) -> list[PersistentVolume]:
    """The free volumes that match the claim, and that some node can reach."""
    return [
        volume
        for volume in find_candidate_volumes(cluster, claim)
        if cluster.nodes.match_selector(volume.spec.node_affinity.required, labels_only=True)
    ]


def _describe_stranded_volume(cluster: Cluster, claim: PersistentVolumeClaim) -> str:
    candidates = find_candidate_volumes(cluster, claim)
    if not candidates or not cluster.nodes or list_reachable_candidates(cluster, claim):
        return ""
    wanted = candidates[0].spec.node_affinity.required
    return f"volume {candidates[0].name} would do, but needs a node with {wanted}, and there is none"


def describe_near_miss(cluster: Cluster, claim: PersistentVolumeClaim) -> str:
    """A clause on the free volume that comes closest to the claim. Empty if there is none worth a mention."""
    return cluster.cached(_describe_closest_free_volume, _VolumeRequest.from_claim(claim))


def _describe_closest_free_volume(cluster: Cluster, request: _VolumeRequest) -> str:
    near_misses = []
    for volume in cluster.cached(_list_unclaimed_volumes, "Available"):
        mismatches = request.list_mismatches(volume)
        is_other_class = volume.class_name != request.class_name
        # A volume of another class is a likely slip only if nothing else differs.
        if mismatches and not (is_other_class and len(mismatches) > 1):
            near_misses.append(((is_other_class, len(mismatches), -volume.size, volume.name), volume, mismatches))
    if not near_misses:
        return ""
    _, volume, mismatches = min(near_misses, key=lambda near_miss: near_miss[0])
    return f"the closest free volume, {volume.name}, {format_list(mismatches)}"


def _explain_reserved_volume(opening: str, claim: PersistentVolumeClaim, volume: PersistentVolume) -> VolumeProblem:
    holder = (
        "an earlier claim of the same name" if was_bound_to_namesake(volume, claim) else f"claim {_name_holder(volume)}"
    )
    clause = f"{opening} is reserved for {holder}"
    mismatches = _VolumeRequest.from_claim(claim).list_mismatches(volume)
    if _is_kept(volume, claim):
        clause += f", and {format_list(mismatches)}"
        remedy = VolumeRemedy(
            "Make the claim again so that it matches the volume. The volume's claimRef must then be reset."
        )
    elif volume.status.phase in ("Released", "Failed"):
        text = "Its reclaim policy is not Retain, so its data may be gone. See what became of it:"
        remedy = VolumeRemedy(text, ("describe", f"persistentvolume/{volume.name}"))
    else:
        remedy = VolumeRemedy(
            "A volume binds to one claim only. Mount that claim, or make this one again with another volume."
        )
    return VolumeProblem(clause, VOLUME_BOUND_ELSEWHERE.cause_code, "its volume belongs to another claim", (remedy,))


def _read_binding_refusal(cluster: Cluster, claim: PersistentVolumeClaim) -> Meaning | None:
    reasons = (parse_single_reason(event.text) for event in cluster.events_of(claim))
    return next((reason.explain() for reason in reasons if reason and reason.signature is VOLUME_BOUND_ELSEWHERE), None)


def _is_reserved_for_another(volume: PersistentVolume, claim: PersistentVolumeClaim) -> bool:
    reservation = volume.spec.claim_ref
    if reservation is None:
        return False
    return not was_bound_to_namesake(volume, claim) or reservation.uid not in ("", claim.metadata.uid)


def _is_kept(volume: PersistentVolume, claim: PersistentVolumeClaim | None = None) -> bool:
    """Whether its claim is gone, and it stays with its data. The phase lags behind a claim that was made again."""
    reservation = volume.spec.claim_ref
    if not reservation or not reservation.uid or volume.spec.persistent_volume_reclaim_policy != "Retain":
        return False
    if claim and was_bound_to_namesake(volume, claim):
        return reservation.uid != claim.metadata.uid
    return volume.status.phase == "Released"


def _find_matching_released_volume(cluster: Cluster, request: _VolumeRequest) -> PersistentVolume | None:
    released = cluster.cached(_list_unclaimed_volumes, "Released")
    return next((volume for volume in released if _is_kept(volume) and not request.list_mismatches(volume)), None)


def _list_unclaimed_volumes(cluster: Cluster, phase: str) -> list[PersistentVolume]:
    """An Available volume with a claimRef is reserved for a claim that has yet to come."""
    volumes = (volume for volume in cluster.all(PersistentVolume) if volume.status.phase == phase)
    return [volume for volume in volumes if phase != "Available" or not volume.spec.claim_ref]


def _list_classes_of_spare_volumes(cluster: Cluster) -> set[str]:
    volumes = cluster.all(PersistentVolume)
    return {volume.class_name for volume in volumes if volume.status.phase in ("Available", "Released")}


def _count_volumes(cluster: Cluster, class_name: str) -> int:
    return sum(volume.class_name == class_name for volume in cluster.all(PersistentVolume))


def _group_by_claim(cluster: Cluster) -> dict[tuple[str, str], list[PersistentVolume]]:
    volumes: dict[tuple[str, str], list[PersistentVolume]] = {}
    for volume in cluster.all(PersistentVolume):
        if reservation := volume.spec.claim_ref:
            volumes.setdefault((reservation.namespace, reservation.name), []).append(volume)
    return volumes


def _list_patch_arguments(volume: PersistentVolume, claim: PersistentVolumeClaim) -> tuple[str, ...]:
    patch = to_compact_json(build_release_patch(volume, claim))
    return "patch", f"persistentvolume/{volume.name}", "--type=json", "-p", patch


def _name_holder(volume: PersistentVolume) -> str:
    reservation = volume.spec.claim_ref
    return f"{reservation.namespace}/{reservation.name}" if reservation else ""


def _name_class(name: str) -> str:
    return f"class {name}" if name else "no class"


def _format_size(size: int) -> str:
    return format_amount("storage", to_scheduler_units("storage", size))
