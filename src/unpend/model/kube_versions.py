"""Kubernetes releases, and the scheduler's behaviour that differs between them."""

import re
from typing import NamedTuple, Self

_VERSION = re.compile(r"v?1\.([0-9]{1,3})(?:\.([0-9]{1,3}))?(?:[-+_].*)?")


class KubeVersion(NamedTuple):
    minor: int
    patch: int

    @classmethod
    def parse(cls, text: str) -> Self | None:
        """Reads `1.34`, `1.34.3` or `v1.34.3-eks-1a2b`. Without a patch number, the latest one known is meant."""
        found = _VERSION.fullmatch(text.strip())
        if not found:
            return None
        minor = int(found[1])
        return cls(minor, int(found[2]) if found[2] else _LATEST_PATCH.get(minor, 0))

    def __str__(self) -> str:
        return f"1.{self.minor}.{self.patch}"

    @property
    def nearest_supported(self) -> "KubeVersion":
        """The nearest release whose rules are known."""
        return (
            OLDEST_VERSION
            if self.minor < OLDEST_VERSION.minor
            else NEWEST_VERSION
            if self.minor > NEWEST_VERSION.minor
            else self
        )

    @property
    def names_taint_in_message(self) -> bool:
        return self < (34, 3)

    @property
    def counts_prefiltered_nodes(self) -> bool:
        """Whether the message counts the nodes that a pin by name keeps from being filtered."""
        return self.minor >= 32

    @property
    def counts_volume_attachments(self) -> bool:
        return self.minor >= 32

    @property
    def reads_volume_limits_from_nodes(self) -> bool:
        return self.minor <= 31

    @property
    def counts_sidecar_ports(self) -> bool:
        return self >= (33, 6)

    @property
    def preemption_skips_small_nodes(self) -> bool:
        """Whether preemption skips a node whose whole allocatable is less than the request."""
        return self.minor >= 34

    @property
    def negative_namespace_selector_matches_all(self) -> bool:
        return self.minor >= 34

    @property
    def enables_device_claims_by_default(self) -> bool:
        return self.minor >= 34

    @property
    def mentions_claims_for_every_pod(self) -> bool:
        return self.minor != 33

    @property
    def devices_serve_extended_resources(self) -> bool:
        return self.minor >= 36

    @property
    def serves_mutating_policies(self) -> bool:
        """Whether MutatingAdmissionPolicy is on by default."""
        return self.minor >= 36

    @property
    def checks_declared_features(self) -> bool:
        return self.minor >= 36


_LATEST_PATCH = {31: 14, 32: 13, 33: 13, 34: 9, 35: 6, 36: 3}
OLDEST_VERSION = KubeVersion(31, 0)
NEWEST_VERSION = KubeVersion(36, _LATEST_PATCH[36])
