"""The changes of a pod's spec that may end a container's failure. `fixes/suggestions` turns each into a patch."""

from enum import Enum, auto


class Remedy(Enum):
    """Whether one helps depends on the program in the container, so each is only ever a suggestion."""

    MORE_MEMORY = auto()
    MORE_DISK = auto()
    LARGER_EMPTY_DIR = auto()
    MORE_TIME_TO_START = auto()
    MORE_PROBE_FAILURES = auto()
    LONGER_PROBE_TIMEOUT = auto()
    DECLARED_PROBE_PORT = auto()
    OTHER_PROBE_SCHEME = auto()
    WORKING_ARCHITECTURE = auto()
    NO_SERVICE_LINKS = auto()
    UNPRIVILEGED_PORTS = auto()
    VOLUME_GROUP = auto()
