"""The document of `decode`."""

from unpend.messages.decode.autoscalers import SCALE_UP_PROGRESS_TOPICS
from unpend.messages.decode.explanations import Explanation
from unpend.messages.paste.pasted_messages import PastedMessage
from unpend.report import contract
from unpend.report.results.decode import DecodeResult


def build_document(result: DecodeResult, _max_nodes: int | None) -> contract.DecodeDocument:
    return contract.DecodeDocument(
        kubernetes=None,
        context=None,
        namespace=None,
        warnings=list(result.warnings),
        messages=list(map(_build_message_entry, result.pasted_messages)),
        explanations=list(map(_build_explanation_entry, result.explanations)),
    )


def _build_message_entry(pasted: PastedMessage) -> contract.MessageEntry:
    message = pasted.message
    # A report of progress names nothing that is in the pod's way.
    reasons = [] if message.topic in SCALE_UP_PROGRESS_TOPICS else message.reasons
    entries = [contract.ReasonEntry(reason.code, reason.count, reason.detail) for reason in reasons]
    return contract.MessageEntry(message.source, message.total_nodes, entries, message.cut_off, pasted.repeats)


def _build_explanation_entry(explanation: Explanation) -> contract.Explanation:
    return contract.Explanation(
        summary=explanation.summary,
        nodes=[contract.Row(row.count, row.meaning) for row in explanation.nodes],
        proven=explanation.proven,
        likely=explanation.likely,
        advice=explanation.advice,
        command=explanation.command,
        pods=explanation.pods,
        messages=explanation.messages,
    )
