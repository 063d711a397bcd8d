"""Hides credentials in the words that a message quotes from a webhook, a registry or a plugin."""

import re

_SECRETS = re.compile(
    r"(?<=://)[^\s/@]{1,512}+(?=@)"
    r"|\b(?:eyJ[\w-]{8}|AKIA[0-9A-Z]{12}|gh[pousr]_\w{8}|glpat-|xox[abp]-)[\w.-]*+"
    r"|(?i:(?P<scheme>\b(?:bearer|basic) ))[\w.~+/=-]{12,}+"
    r"|(?i:(?P<name>(?:password|passwd|pwd|token|secret|(?:api|access|account|private)[-_]?key|credentials?|signature|\bsig)"
    r"""(?:=|"?: ?)))(?:"[^"]{1,512}+"|'[^']{1,512}+'|(?![Bb]earer )[^\s"',;&}]++)"""
)


def hidden(text: str) -> str:
    return _SECRETS.sub(lambda found: f"{found['scheme'] or found['name'] or ''}[hidden]", text)
