"""The ways in which a message reaches us."""

import html
import json
import textwrap

import yaml


def described(message):
    heading = "Events:\n  Type     Reason            Age   From               Message\n"
    return f"{heading}  Warning  FailedScheduling  4m    default-scheduler  {message}\n  Normal   Other  1m  x  Done\n"


def boxed(message, width=70):
    """As k9s does: rows of one width, broken anywhere."""
    line = f"  Warning  FailedScheduling  4m  default-scheduler  {message}"
    return "".join(f"│ {line[at : at + width].ljust(width)} │\n" for at in range(0, len(line), width))


def condition(message):
    return {"status": {"conditions": [{"message": message, "reason": "Unschedulable", "status": "False"}]}}


FORMS = {
    "plain": str,
    "describe": described,
    "describe on Windows": lambda message: described(message).replace("\n", "\r\n"),
    "colours": lambda message: f"\x1b[33m{message}\x1b[0m",
    "k9s": boxed,
    "YAML": lambda message: yaml.safe_dump(condition(message), width=60),
    "YAML in double quotes": lambda message: yaml.safe_dump(condition(message), width=60, default_style='"'),
    "JSON": lambda message: json.dumps(condition(message), indent=4),
    "JSON on one line": lambda message: json.dumps(condition(message), separators=(",", ":")).replace("'", "\\u0027"),
    "JSON in JSON": lambda message: json.dumps({"log": json.dumps({"err": message, "level": "info"}) + "\n"}),
    "klog": lambda message: (
        f'I0102 03:04:05.6 1 a.go:7] "Unable to schedule pod; no fit" err={json.dumps(message)} a=b'
    ),
    "Markdown": lambda message: f"It says `{message}` and I have 3 nodes, 2 of them new. Why?",
    "Markdown table": lambda message: f"| Warning | FailedScheduling | **{message}** | 4m |",
    "quoted mail": lambda message: textwrap.indent(textwrap.fill(message, 72, break_on_hyphens=False), "> "),
    "HTML": lambda message: f"<pre>{html.escape(message)}</pre>",
    "typographic quotes": lambda message: "It says “" + message.replace("'", "\N{RIGHT SINGLE QUOTATION MARK}") + "”",
}
