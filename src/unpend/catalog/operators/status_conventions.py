"""How operators say in a status that a resource has failed, is on its way, is at rest or is well.

Conditions are pairs of a type and a status. Phases and reasons are compared in lower case.
"""

# Where in a status the one word for its state is, and the sentence that explains it. The first one found counts.
PHASE_PATHS = (
    ("phase",),
    ("state",),
    ("state", "phase"),
    ("printableStatus",),
    ("applicationState", "state"),
    ("jobDeploymentStatus",),
    ("lifecycleState",),
    ("PostgresClusterStatus",),
    ("status",),
)
MESSAGE_PATHS = (
    ("message",),
    ("phaseReason",),
    ("state", "message"),
    ("applicationState", "errorMessage"),
    ("error",),
    ("reason",),
)

# The most telling come first.
FAILED_CONDITIONS = (
    ("InvalidSpec", "True"),
    ("Stalled", "True"),
    ("Failed", "True"),
    ("Error", "True"),
    ("Succeeded", "False"),
    ("ReconcileSuccess", "False"),
    ("Reconciled", "False"),
)
# These also hold while a resource is being set up, and while it is switched off.
UNREADY_CONDITIONS = (
    ("Degraded", "True"),
    ("NotReady", "True"),
    ("Ready", "False"),
    ("Available", "False"),
    ("Programmed", "False"),
)
PROGRESSING_CONDITIONS = (("Progressing", "True"), ("Reconciling", "True"), ("Ready", "Unknown"))
RESTING_CONDITIONS = (("Suspended", "True"), ("Stopped", "True"), ("cnpg.io/hibernation", "True"))
WELL_CONDITIONS = tuple(
    (condition_type, "True")
    for condition_type in (
        "Ready",
        "Available",
        "Healthy",
        "ClusterAvailable",
        "Succeeded",
        "Complete",
        "Completed",
        "Established",
        "Programmed",
    )
)

FAILED_PHASES = frozenset(
    {
        "failed",
        "failure",
        "error",
        "degraded",
        "invalid",
        "submission_failed",
        "createfailed",
        "updatefailed",
        "syncfailed",
    }
)
WELL_PHASES = frozenset(
    {"ready", "running", "healthy", "available", "active", "deployed", "established", "bound", "stable"}
)
# A phase, or the reason of a condition.
PROGRESSING_WORDS = frozenset(
    {
        "creating",
        "deploying",
        "initializing",
        "inprogress",
        "installing",
        "pending",
        "progressing",
        "provisioning",
        "reconciling",
        "starting",
        "updating",
        "upgrading",
    }
)
# A phase, or the reason of a condition, which says that nothing is meant to run.
RESTING_WORDS = frozenset(
    {
        "complete",
        "completed",
        "succeeded",
        "podcompleted",
        "cancelled",
        "taskruncancelled",
        "hibernated",
        "notraffic",
        "paused",
        "scaledtozero",
        "stopped",
        "suspended",
    }
)
