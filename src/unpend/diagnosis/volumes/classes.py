"""A claim that has no StorageClass, or one that does not exist."""

from unpend.cluster.cluster import Cluster
from unpend.diagnosis.blocker_phrases import describe_claim
from unpend.diagnosis.causes import SharedCause
from unpend.diagnosis.volumes import drivers, provisioning, static_volumes
from unpend.diagnosis.volumes.problems import VolumeProblem, VolumeRemedy
from unpend.messages.signatures.claims import NO_STORAGE_CLASS, STORAGE_CLASS_MISSING
from unpend.model.objects.storage import DEFAULT_CLASS_ANNOTATION, NO_PROVISIONER, PersistentVolumeClaim, StorageClass
from unpend.text.english import format_list, join_sentences
from unpend.text.notes import NoteKind


def list_working_classes(cluster: Cluster) -> list[StorageClass]:
    """The classes against which nothing speaks, by name: their driver is not missing, and does not only fail."""
    return cluster.cached(_find_working_classes)


def has_default_class(cluster: Cluster) -> bool:
    return any(storage_class.is_default for storage_class in cluster.all(StorageClass))


def explain_missing_class(cluster: Cluster, claim: PersistentVolumeClaim) -> VolumeProblem:
    name = claim.class_name
    missing = f"StorageClass {name}, which does not exist{_describe_existing_classes(cluster)}"
    if cluster.why_unread_or_omitted(StorageClass):
        remedies: tuple[VolumeRemedy, ...] = (VolumeRemedy(STORAGE_CLASS_MISSING.advice),)
    elif not (remedies := _advise_on_lack_of_working_class(cluster)):
        working = format_list((storage_class.name for storage_class in list_working_classes(cluster)), last="or")
        text = f"Create the class {name}, or make the claim again with class {working}: its class cannot be changed."
        remedies = (VolumeRemedy(text, kind=NoteKind.UNCHECKED_FIX),)
    return VolumeProblem(
        f"claim {claim.name} asks for {missing}",
        STORAGE_CLASS_MISSING.cause_code,
        f"StorageClass {name} does not exist",
        remedies,
        SharedCause(f"Their claims ask for {missing}."),
    )


def explain_claim_without_class(cluster: Cluster, claim: PersistentVolumeClaim) -> VolumeProblem:
    if not claim.can_get_default_class:
        return _explain_empty_class(cluster, claim)
    opening = f"{describe_claim(claim)} has no StorageClass"
    if cluster.why_unread_or_omitted(StorageClass) or has_default_class(cluster):
        return VolumeProblem(
            f"{opening} and no PersistentVolume is bound to it",
            NO_STORAGE_CLASS.cause_code,
            "its claim has no StorageClass",
            (
                VolumeRemedy(
                    "Give the claim a class, or see that one is marked as the default:", ("get", "storageclasses")
                ),
            ),
            SharedCause("Their claims have no StorageClass."),
        )
    no_default = f"no class is the default{_describe_existing_classes(cluster)}"
    remedies = (*_advise_on_lack_of_working_class(cluster), *_advise_marking_default(cluster))
    if mismatch := static_volumes.describe_near_miss(cluster, claim):
        remedies += (VolumeRemedy(f"If it was meant for an existing volume: {mismatch}."),)
    remedies += static_volumes.advise_on_released_match(cluster, claim)
    return VolumeProblem(
        f"{opening}, {no_default}, and no PersistentVolume is bound to it",
        NO_STORAGE_CLASS.cause_code,
        _describe_lack_of_driver(cluster) or "its claim has no class, and none is the default",
        remedies,
        SharedCause(f"Their claims name no StorageClass, and {no_default}."),
    )


def _explain_empty_class(cluster: Cluster, claim: PersistentVolumeClaim) -> VolumeProblem:
    mismatch = static_volumes.describe_near_miss(cluster, claim)
    clause = f'{describe_claim(claim)} has the class "", so no volume is created for it, and no free one matches'
    advice = join_sentences(
        "Create a PersistentVolume with no class that matches it.",
        "To have one created, make the claim again with a class, or with no storageClassName for the default.",
    )
    return VolumeProblem(
        f"{clause}: {mismatch}" if mismatch else clause,
        NO_STORAGE_CLASS.cause_code,
        "no free volume matches its claim, which has no class",
        (VolumeRemedy(advice), *static_volumes.advise_on_released_match(cluster, claim)),
        SharedCause('Their claims have the class "", and no free volume matches them.', is_complete=not mismatch),
    )


def _find_working_classes(cluster: Cluster) -> list[StorageClass]:
    failing, proven = set(), set()
    for claim in cluster.all(PersistentVolumeClaim):
        if claim.is_bound:
            proven.add(claim.class_name)
        elif claim.class_name not in failing and provisioning.find_provisioning_failure(cluster, claim):
            failing.add(claim.class_name)
    broken = failing - proven
    return [
        storage_class
        for storage_class in sorted(cluster.all(StorageClass), key=lambda storage_class: storage_class.name)
        if storage_class.name not in broken and drivers.can_make_volumes(cluster, storage_class)
    ]


def _describe_existing_classes(cluster: Cluster) -> str:
    names = sorted(storage_class.name for storage_class in cluster.all(StorageClass))
    if not names:
        return ""
    listed = f"there {'are' if len(names) > 1 else 'is'} {format_list(names)}"
    if lack := _describe_lack_of_driver(cluster):
        return f" ({listed}, but {lack})"
    return f" ({listed})"


def _describe_lack_of_driver(cluster: Cluster) -> str:
    """A clause, if no class works and a missing driver is a reason for that."""
    broken = _list_classes_without_driver(cluster)
    if not broken or list_working_classes(cluster):
        return ""
    provisioner = broken[0].provisioner
    return f"{drivers.name_driver(provisioner)} {provisioning.describe_missing_driver(cluster, provisioner)}"


def _list_classes_without_driver(cluster: Cluster) -> list[StorageClass]:
    return [
        storage_class
        for storage_class in sorted(cluster.all(StorageClass), key=lambda storage_class: storage_class.name)
        if storage_class.provisioner != NO_PROVISIONER and not drivers.can_make_volumes(cluster, storage_class)
    ]


def _advise_on_lack_of_working_class(cluster: Cluster) -> tuple[VolumeRemedy, ...]:
    """Empty if some class works."""
    if list_working_classes(cluster):
        return ()
    if broken := _list_classes_without_driver(cluster):
        advice = provisioning.advise_on_missing_driver(cluster, broken[0].provisioner)
        return (VolumeRemedy(f"Class {broken[0].name} cannot make volumes. {advice.text}"),)
    return (
        VolumeRemedy("No class here makes volumes. Install a storage driver, or create a PersistentVolume by hand."),
    )


def _advise_marking_default(cluster: Cluster) -> tuple[VolumeRemedy, ...]:
    working = list_working_classes(cluster)
    awaiting_driver = [
        storage_class
        for storage_class in _list_classes_without_driver(cluster)
        if not drivers.is_plugin_removed(cluster, storage_class.provisioner)
    ]
    candidates = working or awaiting_driver
    if not candidates:
        return ()
    name = candidates[0].name
    opening = "Mark a class as the default" if working else f"Once the driver runs, mark {name} as the default"
    if cluster.kube_version.assigns_default_class_later:
        text = f"{opening}. Waiting claims then get it by themselves:"
    else:
        text = f"{opening}, and then make the claim again:"
    arguments = ("annotate", "--overwrite", f"storageclass/{name}", f"{DEFAULT_CLASS_ANNOTATION}=true")
    return (VolumeRemedy(text, arguments, kind=NoteKind.UNCHECKED_FIX),)
