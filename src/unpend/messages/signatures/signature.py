"""One known form of message, and how its sentences are filled in."""

from collections.abc import Callable, Mapping
from typing import Literal, NamedTuple

from unpend.text.english import format_quote

MessageSource = Literal["scheduler", "cluster-autoscaler", "karpenter", "kubelet", "controller"]
# The names and numbers in a message.
Facts = Mapping[str, str]

# Parts of patterns. A name is bounded, so that no input makes a pattern backtrack for long.
NAME = r'[^"\s]{1,512}'
CAUSE = r"(?P<cause>.*)"


class Meaning(NamedTuple):
    """A signature's sentences, filled in for one message. Any of them may be empty."""

    clause: str
    advice: str
    likely_cause: str
    shared_cause: str
    replica_key: str


class Signature(NamedTuple):
    """A form of message. Its sentences are templates for `str.format`.

    A template may use the named groups of the pattern, `{message}` for the whole text, `{in_namespace}`, and whatever
    `derive` adds. `{cause}` and `{message}` come on one line, and without credentials.
    """

    # What code goes by. Several forms may share a topic.
    topic: str
    source: MessageSource
    # The blocker's code: one from docs/reference/verdicts.md, or "other". It may use the pattern's groups too.
    code: str
    pattern: str
    # A real message of this form, for the tests.
    sample: str
    # `decode` looks for the pattern in any pasted line that holds one of these. Without them, it finds the message
    # only behind an opening that `paste/openings.py` lists, such as "Error creating:".
    keywords: tuple[str, ...] = ()
    # The verdict on a pod of which this is said, if the message alone tells.
    verdict: Literal["not-created", "starting", "refused"] | None = None
    # A clause about the pod: "its volume {volume} cannot be mounted".
    meaning: str = ""
    advice: str = ""
    # Advice that takes the place of the above if `{cause}` holds one of these words, in any case. The first wins.
    advice_by_words: tuple[tuple[tuple[str, ...], str], ...] = ()
    # A guess at what lies behind it, for `decode`, which has no cluster to look at.
    likely_cause: str = ""
    # The cause worded for many workloads at once, so that it can be told once for all of them.
    shared_cause: str = ""
    # What the replicas of a workload have in common, if the meaning differs from one to the next.
    replica_key: str = ""
    # Whether it only says that something else went wrong, so that any other message is the better one to show.
    is_vague: bool = False
    # Works out further fields for the templates.
    derive: Callable[[Facts], Facts] | None = None

    def explain(self, facts: Facts, message: str = "", **known: str) -> Meaning:
        """Fills in the sentences. `known` is what the caller knows better than the message, from the cluster."""
        cause = facts.get("cause", "")
        # A webhook may deny a request and give no reason.
        if not cause and self.verdict == "not-created":
            cause = message
        fields = {
            "in_namespace": "in its namespace",
            **facts,
            "cause": format_quote(cause),
            "message": format_quote(message.removeprefix("Pod was rejected: ")),
        }
        if self.derive:
            fields |= self.derive(fields)
        fields |= known
        advice = self._choose_advice(cause)
        templates = (self.meaning, advice, self.likely_cause, self.shared_cause, self.replica_key)
        return Meaning(*(template.format_map(fields) for template in templates))

    def _choose_advice(self, cause: str) -> str:
        for words, advice in self.advice_by_words:
            if any(word in cause.lower() for word in words):
                return advice
        return self.advice
