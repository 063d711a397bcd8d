"""Events, in the shape of either `v1` or `events.k8s.io/v1`."""

from datetime import datetime

from unpend.model.meta import ApiObject, ApiStruct, Time


class InvolvedObject(ApiStruct, frozen=True):
    kind: str = ""
    namespace: str = ""
    name: str = ""
    uid: str = ""


class EventSeries(ApiStruct, frozen=True):
    last_observed_time: Time | None = None


class EventSource(ApiStruct, frozen=True):
    host: str = ""


class Event(ApiObject):
    type: str = ""
    reason: str = ""
    message: str = ""
    note: str = ""
    involved_object: InvolvedObject | None = None
    regarding: InvolvedObject = InvolvedObject()
    source: EventSource = EventSource()
    deprecated_source: EventSource = EventSource()
    series: EventSeries | None = None
    last_timestamp: Time | None = None
    deprecated_last_timestamp: Time | None = None
    event_time: Time | None = None

    @property
    def text(self) -> str:
        return self.message or self.note

    @property
    def subject(self) -> InvolvedObject:
        return self.involved_object or self.regarding

    @property
    def last_seen(self) -> datetime | None:
        in_series = self.series.last_observed_time if self.series else None
        counted = self.last_timestamp or self.deprecated_last_timestamp
        return in_series or counted or self.event_time or self.metadata.creation_timestamp
