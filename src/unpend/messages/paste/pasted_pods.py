"""What a paste shows of the pod that a message is about."""

import re
from contextlib import suppress
from dataclasses import dataclass, field

from msgspec.structs import replace

from unpend.model import quantities
from unpend.model.objects.nodes import Toleration

# Only valid names are taken, so that one can stand in a command.
_LABEL = r"[a-z0-9][a-z0-9.-]{0,252}+"
_NAME, _NAMESPACE = rf"(?P<name>{_LABEL})", rf"(?P<namespace>{_LABEL})"
_NAMINGS = tuple((word, re.compile(pattern)) for word, pattern in (
    ('Kind:"Pod"', rf'Kind:"Pod", Namespace:"{_NAMESPACE}", Name:"{_NAME}"'),
    ('"kind":"Pod"', rf'"kind":"Pod","namespace":"{_NAMESPACE}","name":"{_NAME}"'),
    ('"kind":"Pod"', rf'"kind":"Pod","name":"{_NAME}","namespace":"{_NAMESPACE}"'),
    ('":{"name"', rf'"[Pp]od":\{{"name":"{_NAME}","namespace":"{_NAMESPACE}"'),
    ("/", rf'(?:[Pp]od(?:=|": ?| )"?|Unable to schedule |Error scheduling )(?!affinity/){_NAMESPACE}/{_NAME}'),
    ("pod/", rf"^{_NAMESPACE} ++[0-9]\S{{0,12}}+ [^/]{{0,200}} pod/{_NAME}"),
    ("pod/", rf"\bpod/{_NAME}"),
    ("OutOf", rf"^(?:{_NAMESPACE} ++)?{_NAME} ++0/[0-9]"),
    ("od ", rf'(?:for pod "|pod \(|Pod (?=\S{{1,253}} can.t be)){_NAME}'),
))  # fmt: skip
_FIELD = re.compile(r'( *+)(- )?"?([A-Za-z][\w./ -]{0,100}+)"?:(?:\s++(.{0,400})|$)')
_SELECTOR = re.compile(r"([\w./-]{1,317})=([\w.-]{0,63})")
_TOLERATION = re.compile(r"([\w./-]*+)(?:=([\w.-]*+))?(?::(\w++))? ?(op=Exists)?(?: for [0-9]+s)?")
# A row of `kubectl describe`, which is about the pod above it.
_ASSIGNED = re.compile(rf"scheduler ++Successfully assigned \S{{1,320}}+ to ({_LABEL})")
_PODS_FIELDS = ("Node", "Node-Selectors", "QoS Class")
_DEEPEST = 32


@dataclass(eq=False)
class PastedPod:
    namespace: str = ""
    name: str = ""
    is_pod: bool = False
    node_name: str = ""
    is_daemon_set_pod: bool = False
    # In thousandths.
    requests: dict[str, int] = field(default_factory=dict)
    init_requests: dict[str, int] = field(default_factory=dict)
    # None where the paste does not show them.
    node_selector: dict[str, str] | None = None
    tolerations: list[Toleration] | None = None

    @property
    def full_name(self) -> str:
        return f"{self.namespace}/{self.name}" if self.namespace and self.name else self.name

    def effective_request(self, resource: str) -> int:
        """In the scheduler's units."""
        return quantities.to_scheduler_units(
            resource, max(self.requests.get(resource, 0), self.init_requests.get(resource, 0))
        )


def find_pod_name(text: str) -> tuple[str, str] | None:
    """The namespace and the pod that a log line or a row of events names."""
    for word, pattern in _NAMINGS:
        if word in text and (found := pattern.search(text)):
            return found.groupdict().get("namespace", ""), found["name"].rstrip(".")
    return None


class PastedPodReader:
    """Follows `kubectl describe`, YAML and JSON by indentation alone, since a paste is seldom a whole document."""

    def __init__(self) -> None:
        self.current_pod = PastedPod()
        self._path: list[tuple[int, str]] = []
        self._previous = ("", "")
        self._kind = ""
        # JSON starts an item of a list with a brace, where YAML has a dash.
        self._after_brace = False

    def read_line(self, line: str) -> None:
        found = _FIELD.match(line)
        after_brace, self._after_brace = self._after_brace, line.endswith(" {") and not found
        if not found:
            if "Successfully assigned" in line and (assigned := _ASSIGNED.search(line)):
                self.current_pod.node_name, self.current_pod.is_pod = assigned[1], True
            elif self._path and line[0].isspace():
                self._item(self._path[-1][1], line.strip())
            return
        indent, key, value = (
            found.start(3) - line.count('"', 0, found.start(3)),
            found[3],
            (found[4] or "").strip("\"', "),
        )
        while self._path and (self._path[-1][0] >= indent or len(self._path) > _DEEPEST):
            self._path.pop()
        parent = self._path[-1][1] if self._path else ""
        if key[0].isupper():
            self._described(key, value)
        else:
            self._declared(parent, key, value, starts_item=after_brace or bool(found[2]))
        if parent in ("Requests", "requests"):
            self._request(key, value)
        self._path.append((indent, key))
        self._previous = key, value

    def _described(self, key: str, value: str) -> None:
        if key == "Namespace" and self._previous[0] == "Name":
            self.current_pod, self._kind = PastedPod(_valid(value), _valid(self._previous[1])), ""
        elif key in _PODS_FIELDS:
            self.current_pod.is_pod = True
        if key == "Node":
            self.current_pod.node_name = _valid(value.partition("/")[0])
        elif key == "Controlled By":
            self.current_pod.is_daemon_set_pod = value.startswith("DaemonSet/")
        elif key == "Node-Selectors":
            self.current_pod.node_selector = {}
        elif key == "Tolerations":
            self.current_pod.tolerations = []
        elif key == "Pod Template":
            self.current_pod.name = ""
        self._item(key, value)

    def _item(self, key: str, text: str) -> None:
        """A line of a list that goes on below its key."""
        selector, tolerations = self.current_pod.node_selector, self.current_pod.tolerations
        if key == "Node-Selectors" and selector is not None and (found := _SELECTOR.fullmatch(text)):
            selector[found[1]] = found[2]
        elif key == "Tolerations" and tolerations is not None and text and (found := _TOLERATION.fullmatch(text)):
            name, value, effect, exists = found.groups("")
            tolerations.append(Toleration(name, "Equal" if value and not exists else "Exists", value, effect))

    def _declared(self, parent: str, key: str, value: str, *, starts_item: bool) -> None:
        subject = self.current_pod
        about = parent in ("involvedObject", "regarding")
        if key == "apiVersion" and parent in ("", "items"):
            self.current_pod, self._kind = PastedPod(), ""
        elif key == "kind" and (about or parent in ("", "items")):
            self._kind = self._kind if about else value
            subject.is_pod |= value == "Pod"
        elif key in ("name", "namespace") and (about or (parent == "metadata" and self._kind == "Pod")):
            setattr(subject, key, _valid(value))
        elif (parent, key, value) == ("ownerReferences", "kind", "DaemonSet"):
            subject.is_daemon_set_pod = True
        elif (parent, key) == ("spec", "nodeName"):
            subject.node_name = _valid(value)
        elif parent == "nodeSelector" and _SELECTOR.fullmatch(f"{key}={value}"):
            subject.node_selector = subject.node_selector or {}
            subject.node_selector[key] = value
        elif parent == "tolerations" and key in ("key", "operator", "value", "effect"):
            self._toleration(key, value, starts_item=starts_item)

    def _toleration(self, key: str, value: str, *, starts_item: bool) -> None:
        tolerations = self.current_pod.tolerations = self.current_pod.tolerations or []
        if starts_item or not tolerations:
            tolerations.append(Toleration())
        tolerations[-1] = replace(tolerations[-1], **{key: value})

    def _request(self, resource: str, value: str) -> None:
        keys = {key for _, key in self._path}
        requests, init_requests = self.current_pod.requests, self.current_pod.init_requests
        with suppress(ValueError):
            if keys & {"Containers", "containers"}:
                requests[resource] = quantities.parse_quantity(value) + requests.get(resource, 0)
            elif keys & {"Init Containers", "initContainers"}:
                init_requests[resource] = max(quantities.parse_quantity(value), init_requests.get(resource, 0))


def _valid(name: str) -> str:
    return name if re.fullmatch(_LABEL, name) else ""
