"""The page of `decode`: the cause, what the text proves, what is likely, and the command that settles it."""

from unpend.messages.decode.explanations import Explanation
from unpend.report.pages.elements import (
    Background,
    Block,
    Overview,
    Page,
    Paragraph,
    RankedTable,
    SentenceList,
    Topic,
    TopicList,
)
from unpend.report.results.decode import DecodeResult
from unpend.text.english import format_count, format_list


def build_page(result: DecodeResult) -> Page:
    commands = {explanation.command for explanation in result.explanations}
    common_command = commands.pop() if len(commands) == 1 else "unpend why -A"
    topics = [_build_topic(result, explanation, common_command) for explanation in result.explanations]
    basis = f"From {format_count(len(result.pasted_messages), 'pasted message')}. Nothing was simulated."
    if len(topics) == 1:
        overview = Overview(topics[0].summary, topics[0], basis)
    else:
        overview = Overview(f"The text tells of {format_count(len(topics), 'case')}.", basis=basis)
    return Page(
        command="decode",
        tone="doubtful",
        headline=overview,
        blocks=[TopicList(topics), Paragraph("To settle it, with access to the cluster:", common_command)],
        origin=[],
        warnings=result.warnings,
    )


def _build_topic(result: DecodeResult, explanation: Explanation, common_command: str) -> Topic:
    reasons = [(str(row.count or "some"), row.meaning) for row in explanation.nodes]
    blocks: list[Block] = [
        RankedTable("Nodes", "reason", "look at the top one first", reasons),
        _list_distinct("The text proves", explanation.proven),
        _list_distinct("Likely, but not proven", explanation.likely),
        _list_distinct("What to do", explanation.advice),
    ]
    if explanation.command != common_command:
        blocks.append(Background([Paragraph("To settle this case alone:", explanation.command)]))
    label = format_list(explanation.pods, 1) or "A pod"
    return Topic(explanation.summary, _list_facts(result, explanation), blocks, label)


def _list_distinct(title: str, sentences: list[str]) -> SentenceList:
    return SentenceList(list(dict.fromkeys(sentences)), title)


def _list_facts(result: DecodeResult, explanation: Explanation) -> list[str]:
    facts = [format_list(explanation.pods, 2)] if explanation.pods else []
    repeats = sum(result.pasted_messages[position].repeats for position in explanation.messages)
    if repeats > len(explanation.messages):
        facts.append(f"{format_count(len(explanation.messages), 'message')}, seen {repeats} times")
    return facts
