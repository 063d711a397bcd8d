"""Events, in the shape of either `v1` or `events.k8s.io/v1`."""

from datetime import datetime

from unpend.model.meta import Object, Part, Time


class Subject(Part, frozen=True):
    kind: str = ""
    namespace: str = ""
    name: str = ""
    uid: str = ""


class Series(Part, frozen=True):
    last_observed_time: Time | None = None


class Origin(Part, frozen=True):
    host: str = ""


class Event(Object):
    type: str = ""
    reason: str = ""
    message: str = ""
    note: str = ""
    involved_object: Subject | None = None
    regarding: Subject = Subject()
    source: Origin = Origin()
    deprecated_source: Origin = Origin()
    series: Series | None = None
    last_timestamp: Time | None = None
    deprecated_last_timestamp: Time | None = None
    event_time: Time | None = None

    @property
    def text(self) -> str:
        return self.message or self.note

    @property
    def subject(self) -> Subject:
        return self.involved_object or self.regarding

    @property
    def last_seen(self) -> datetime | None:
        in_series = self.series.last_observed_time if self.series else None
        counted = self.last_timestamp or self.deprecated_last_timestamp
        return in_series or counted or self.event_time or self.metadata.creation_timestamp
