"""The result of `decode`."""

from collections.abc import Sequence
from typing import NamedTuple

from unpend.messages.decode.explanations import Explanation
from unpend.messages.paste.pasted_messages import PastedMessage


class DecodeResult(NamedTuple):
    """The messages in a pasted text, and what they mean for each pod."""

    pasted_messages: Sequence[PastedMessage]
    explanations: Sequence[Explanation]
    warnings: Sequence[str]
