"""A claim whose class should make its volume: the driver fails, is not there, or has not answered."""

from unpend.catalog.csi_drivers import REMOVED_PLUGINS, find_driver_facts
from unpend.cluster.cluster import Cluster
from unpend.diagnosis.causes import SharedCause
from unpend.diagnosis.volumes.drivers import DriverState, driver_of, find_driver_state, is_plugin_removed, name_driver
from unpend.diagnosis.volumes.problems import VolumeProblem, VolumeRemedy
from unpend.messages.parsing import parse_single_reason
from unpend.messages.signatures.claims import AWAITING_PROVISIONER, PROVISIONING_FAILED, STORAGE_CLASS_MISSING
from unpend.messages.signatures.signature import Meaning
from unpend.model.objects.events import Event
from unpend.model.objects.storage import NO_PROVISIONER, PROVISIONER_ANNOTATION, PersistentVolumeClaim, StorageClass
from unpend.text.english import join_sentences


def find_provisioner(cluster: Cluster, claim: PersistentVolumeClaim) -> str | None:
    """The driver that is to create the claim's volume. Without its class, the claim and its events may still tell."""
    if storage_class := cluster.get(StorageClass, claim.class_name):
        return None if storage_class.provisioner == NO_PROVISIONER else driver_of(storage_class.provisioner)
    reasons = filter(None, (parse_single_reason(event.text) for event in cluster.events_of(claim)))
    awaited = next((reason.facts["driver"] for reason in reasons if reason.topic == "provisioning"), None)
    return claim.metadata.annotations.get(PROVISIONER_ANNOTATION, awaited)


def find_provisioning_failure(cluster: Cluster, claim: PersistentVolumeClaim) -> Event | None:
    """The driver's newest complaint that says something. A time-out often follows the error that matters."""
    failures = [event for event in cluster.events_of(claim) if event.reason == "ProvisioningFailed"]
    if cluster.get(StorageClass, claim.class_name):
        # The class has been created since.
        failures = [event for event in failures if not tells_of_missing_class(event)]
    return min(failures, key=lambda event: _read_failure(event).is_echo, default=None)


def explain_provisioning(cluster: Cluster, claim: PersistentVolumeClaim) -> VolumeProblem:
    """The driver's own error comes first: the event that says that the claim waits is repeated whatever happens."""
    driver = find_provisioner(cluster, claim)
    subject = driver or f"the driver of class {claim.class_name}"
    storage_class = cluster.get(StorageClass, claim.class_name)
    if storage_class and is_plugin_removed(cluster, storage_class.provisioner):
        return explain_missing_driver(cluster, claim, storage_class.provisioner)
    if failure := find_provisioning_failure(cluster, claim):
        return _explain_failure(claim, subject, failure)
    if driver and find_driver_state(cluster, driver).cannot_work:
        return explain_missing_driver(cluster, claim, storage_class.provisioner if storage_class else driver)
    meaning = AWAITING_PROVISIONER.explain({"driver": subject})
    return VolumeProblem(
        f"claim {claim.name} is still waiting for {subject} to create its volume",
        meaning.cause_code,
        meaning.brief,
        (_point_to_events(claim, meaning.advice),),
        SharedCause(f"Claims of class {claim.class_name} wait for {subject} to create their volumes."),
        is_lasting=False,
    )


def explain_missing_driver(cluster: Cluster, claim: PersistentVolumeClaim, provisioner: str) -> VolumeProblem:
    """For a driver whose state `cannot_work`."""
    state = describe_missing_driver(cluster, provisioner)
    needs = f"{name_driver(provisioner)}, which {state}"
    return VolumeProblem(
        f"claim {claim.name} gets no volume: its class {claim.class_name} needs {needs}",
        AWAITING_PROVISIONER.cause_code,
        f"{driver_of(provisioner)} {state}",
        (advise_on_missing_driver(cluster, provisioner),),
        SharedCause(f"Claims of class {claim.class_name} get no volumes: it needs {needs}."),
    )


def describe_missing_driver(cluster: Cluster, provisioner: str) -> str:
    """Follows the driver's name."""
    if is_plugin_removed(cluster, provisioner):
        return f"was removed in Kubernetes 1.{REMOVED_PLUGINS[provisioner]}"
    return "is not installed" if find_driver_state(cluster, provisioner) is DriverState.ABSENT else "runs on no node"


def advise_on_missing_driver(cluster: Cluster, provisioner: str) -> VolumeRemedy:
    if is_plugin_removed(cluster, provisioner):
        return VolumeRemedy("Install a CSI driver for that storage, and use a class that names it as its provisioner.")
    driver, name = driver_of(provisioner), name_driver(provisioner)
    if find_driver_state(cluster, provisioner) is DriverState.ABSENT:
        action = f"Install {name}."
    else:
        action = f"Repair the pods of {name}, or install it if it has none."
    migration = f"Kubernetes leaves the work of {provisioner} to it." if driver != provisioner else ""
    return VolumeRemedy(join_sentences(action, migration, find_driver_facts(driver).installation))


def _explain_failure(claim: PersistentVolumeClaim, driver: str, failure: Event) -> VolumeProblem:
    meaning = _read_failure(failure, driver)
    advice = meaning.advice or f"Read the log of the controller of {driver}."
    shared = f"Claims of class {claim.class_name} get no volumes: {driver} fails to create them."
    return VolumeProblem(
        f"claim {claim.name} has no volume because {driver} failed to create one: {meaning.facts['cause']}",
        meaning.cause_code,
        meaning.brief if meaning.cause_code == PROVISIONING_FAILED.cause_code else f"no volume: {meaning.brief}",
        (_point_to_events(claim, advice),),
        SharedCause(shared, is_complete=False),
    )


def _point_to_events(claim: PersistentVolumeClaim, advice: str) -> VolumeRemedy:
    return VolumeRemedy(f"{advice} For more:", ("describe", "pvc", claim.name), claim.namespace)


def _read_failure(event: Event, driver: str = "its driver") -> Meaning:
    reason = parse_single_reason(event.text)
    cause = reason.facts["cause"] if reason and reason.topic == PROVISIONING_FAILED.topic else event.text
    return PROVISIONING_FAILED.explain({"cause": cause}, driver=driver)


def tells_of_missing_class(event: Event) -> bool:
    reason = parse_single_reason(event.text)
    return reason is not None and reason.signature is STORAGE_CLASS_MISSING
