"""A finding in the shape that the text layouts take."""

from unpend.report.documents import build_pod_entry
from unpend.report.results.why import PodResult


class Shown:
    def __init__(self, pod: PodResult, most: int | None) -> None:
        finding = pod.finding
        self.entry, self.subject, self.finding = build_pod_entry(pod, most), finding.subject, finding
        self.cause, self.shared, self.stuck = finding.cause.key, finding.cause.shared, finding.is_stuck
        self.maker, self.division = finding.product, finding.nodes
