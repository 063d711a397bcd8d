"""Any report as Markdown, for a pull request or a ticket. It is made from the JSON, so it says nothing else."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from unpend.report.contract import to_yaml
from unpend.report.terminal import plain

Json = dict[str, Any]
_MOST_ROWS = 50
_SPECIAL = re.compile(r"[\\`*_\[\]<>|~&#!$]")
# A renderer makes links of addresses, and a forge calls the people that are named.
_AUTOMATIC = re.compile(r"(?<=@)(?=\w)|(?<=:)(?=//)|(?<=www)(?=\.)")


def render(report: Json) -> str:
    parts = [
        *_workloads(report),
        *_changes(report),
        *_pods(report),
        *_agents(report),
        *_pools(report),
        *_messages(report),
    ]
    warnings = ["\n".join(f"- {_text(one)}" for one in report["warnings"])] if report["warnings"] else []
    return (
        "\n\n".join(["## unpend", *(parts or ["Nothing is stuck."]), *(["### Notes"] if warnings else []), *warnings])
        + "\n"
    )


def _text(value: object) -> str:
    return _AUTOMATIC.sub("<!-- -->", _SPECIAL.sub(r"\\\g<0>", plain("" if value is None else str(value))))


def _block(text: str, language: str) -> str:
    fence = "`" * max(3, *(len(run) + 1 for run in re.findall(r"`*", text)))
    return "\n".join([fence + language, *map(plain, text.replace("\r\n", "\n").rstrip("\n").split("\n")), fence])


def _table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[str]:
    listed = list(rows)
    lines = [headings, ["---"] * len(headings), *([_text(cell) for cell in row] for row in listed[:_MOST_ROWS])]
    if listed:
        yield "\n".join(f"| {' | '.join(line)} |" for line in lines)
    if len(listed) > _MOST_ROWS:
        yield f"And {len(listed) - _MOST_ROWS} more."


def _workloads(report: Json) -> Iterator[str]:
    if "workloads" not in report:
        return
    entries = sorted(report["workloads"], key=lambda one: (one["outcome"] == "fits", one["outcome"] != "no"))
    failing = sum(one["outcome"] != "fits" for one in entries)
    yield f"**{failing} of {len(entries)} workloads need a look.**" if failing else "**Everything fits.**"
    rows = (
        (
            f"{one['kind']} {one['namespace']}/{one['name']}",
            f"{one['placed']}/{one['wanted']}",
            one["outcome"],
            ":".join(str(part) for part in (one["file"], one["line"]) if part),
            one["summary"],
        )
        for one in entries
    )
    yield from _table(("Workload", "Placed", "Outcome", "Where", "Why"), rows)


def _changes(report: Json) -> Iterator[str]:
    yield from _table(("Stops the drain", "Why"), ((one["pod"], one["detail"]) for one in report.get("obstacles", ())))
    moves = (
        (f"{one['namespace']}/{one['name']}", one["node"], one["to"] or "nowhere") for one in report.get("evicted", ())
    )
    yield from _table(("Evicted", "From", "Would land on"), moves)
    losses = (
        (one["name"], ", ".join(f"{each['namespace']}/{each['name']}" for each in one["workloads"][:10]))
        for one in report.get("failures", ())
    )
    yield from _table(("Loss of", "Affects"), losses)


def _pods(report: Json) -> Iterator[str]:
    folded: dict[object, list[Json]] = {}
    for one in report.get("pods", ()):
        folded.setdefault((one["namespace"], str(one["owner"] or one["name"]), one["verdict"]), []).append(one)
    for first, *rest in list(folded.values())[:_MOST_ROWS]:
        more = f" and {len(rest)} more" if rest else ""
        yield f"### {_text(first['namespace'])}/{_text(first['name'])}{more}: {first['verdict']}"
        yield f"**{_text(first['summary'])}**"
        rows = (
            (group["nodes"][0] if group["count"] == 1 else f"{group['count']} nodes", _details(group))
            for group in first["nodeGroups"][:5]
        )
        yield from _table(("Nodes", "Blocked by"), rows)
        yield from _remedies(first)
    if len(folded) > _MOST_ROWS:
        yield f"And {len(folded) - _MOST_ROWS} more workloads."


def _details(holder: Json) -> str:
    return "; ".join(one["detail"] for one in holder["blockers"])


def _remedies(entry: Json) -> Iterator[str]:
    yield from (f"> {_text(one)}" for one in entry["advice"])
    for fix in entry["fixes"]:
        notes = [f"Checked: {fix['checked']}.", *(f"Needs {one}." for one in fix["requires"]), *fix["sideEffects"]]
        yield f"**Fix ({fix['risk']} risk): {_text(fix['title'])}.**"
        yield "\n".join(f"- {_text(one)}" for one in notes)
        delivery = fix["delivery"]
        if delivery["diff"] or delivery["values"]:
            yield (
                _block(delivery["diff"], "diff")
                if delivery["diff"]
                else _block(to_yaml(delivery["values"]).decode(), "yaml")
            )
        if delivery["commands"]:
            yield _block("\n".join(delivery["commands"]), "sh")


def _agents(report: Json) -> Iterator[str]:
    yield from _table(
        ("Agent", "Coverage"),
        ((f"{one['namespace']}/{one['name']}", one["summary"]) for one in report.get("agents", ())),
    )
    for agent in report.get("agents", ()):
        if gaps := [(one["name"], _details(one)) for one in agent["nodes"] if one["state"] in ("blocked", "unknown")]:
            yield f"### {_text(agent['namespace'])}/{_text(agent['name'])}"
            yield from _table(("Node", "Blocked by"), gaps)
            yield from _remedies(agent)


def _pools(report: Json) -> Iterator[str]:
    rows = (
        (
            one["name"],
            one["machineType"],
            one["nodes"],
            one["min"],
            one["max"],
            one["allocatable"]["cpu"],
            f"{'~' * one['estimated']}{one['allocatable']['memory'] or ''}",
        )
        for one in report.get("pools", ())
    )
    yield from _table(("Pool", "Type", "Nodes", "Min", "Max", "CPU", "Memory"), rows)
    ranges = (
        (one["versions"], " ".join(each["summary"] for each in one["pods"]) or "The add-ons fit.")
        for one in report.get("moduleVersions", ())
    )
    yield from _table(("Module versions", "Answer"), ranges)


def _messages(report: Json) -> Iterator[str]:
    for message in report.get("messages", ()):
        yield f"### From {_text(message['source'])}"
        yield from _table(
            ("Count", "Code", "Reason"), ((one["count"], one["code"], one["detail"]) for one in message["reasons"])
        )
