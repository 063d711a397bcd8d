"""A cause in words, with the parts that code needs kept apart from the sentences."""

from collections.abc import Hashable
from typing import TYPE_CHECKING, NamedTuple

from unpend.text.english import join_sentences

if TYPE_CHECKING:
    from unpend.messages.containers.container import FailingContainer


class DescribedBlocker(NamedTuple):
    """Something that is in a pod's way. The code is stable and for scripts; the detail is for people."""

    code: str
    detail: str


class SharedCause(NamedTuple):
    """A cause worded without reference to one pod, so that many workloads can be listed under it."""

    sentence: str
    # Whether it says all that the pod's own summary would.
    is_complete: bool = True


class Cause(NamedTuple):
    """Why a pod is not running."""

    # One sentence that stands by itself, and any further ones.
    headline: str
    detail: str = ""
    # Equal for the replicas of a workload that have this cause, although their sentences name other nodes or numbers.
    key: Hashable = None
    shared: SharedCause | None = None
    # Stable, and listed in docs/reference/causes.md.
    code: str = "other"
    # A clause of a few words, for one cell of a table: "api is killed at its 256Mi memory limit".
    brief: str = ""
    # Set if the cause is in a container that has started.
    failing: "FailingContainer | None" = None

    @classmethod
    def from_sentence(cls, sentence: str, code: str = "other", brief: str = "") -> "Cause":
        """A cause that replicas share only if it reads the same."""
        return cls(sentence, key=sentence, code=code, brief=brief)

    @property
    def summary(self) -> str:
        return join_sentences(self.headline, self.detail)
