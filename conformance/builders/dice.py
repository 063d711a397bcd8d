"""Random choices that lean towards the topics of one cluster."""

import random
from collections.abc import Sequence
from enum import Enum, auto


class Topic(Enum):
    """A part of the scheduler that a generated cluster can concentrate on."""

    RESOURCES = auto()
    TAINTS = auto()
    NODE_AFFINITY = auto()
    HOST_PORTS = auto()
    POD_AFFINITY = auto()
    SPREAD = auto()
    BOUND_VOLUMES = auto()
    UNBOUND_VOLUMES = auto()
    VOLUME_LIMITS = auto()
    VOLUME_CONFLICTS = auto()
    PREEMPTION = auto()
    NOMINATIONS = auto()
    DEVICES = auto()
    PROFILES = auto()


class Dice(random.Random):
    """A seeded random generator, with shorthands for drawing manifests.

    The first filter to fail hides the rest, so a cluster has a few topics in `focus` and seldom touches the others.
    """

    focus: frozenset[Topic] = frozenset()

    def chance(self, probability: float) -> bool:
        return self.random() < probability

    def touches(self, topic: Topic, often: float = 0.75, seldom: float = 0.04) -> bool:
        """Whether to use the topic here. That is true `often` if it is in focus, and otherwise `seldom`."""
        return self.chance(often if topic in self.focus else seldom)

    def some(self, options: Sequence, limit: int = 2) -> list:
        """Returns from one to `limit` different options."""
        return self.sample(options, self.randint(1, min(limit, len(options))))

    def few(self) -> range:
        """Returns mostly one turn of a loop, at times two or three."""
        return range(self.weighted({1: 13, 2: 6, 3: 1}))

    def weighted(self, weights: dict):
        """Returns one key, each in proportion to its value."""
        return self.choices(list(weights), list(weights.values()))[0]

    def maybe(self, probability: float, fields: dict) -> dict:
        """Returns the fields or nothing, for merging into a dictionary."""
        return fields if self.chance(probability) else {}
