"""Hides credentials in the words that a message quotes from a webhook, a registry, a runtime or a plugin."""

import re

_SURE_NAMES = r"password|passwd|passphrase|pwd|(?:api|access|account|private|secret)[-_]?key"
# These are also plain words, which end a link in a chain of errors, and the names of images.
_UNSURE_NAMES = r"token|secret|credentials?|signature"
_QUOTE = r"""\\?["']"""
_QUOTED = rf"""{_QUOTE}[^"']{{1,512}}+["']"""
_VALUE = rf"""(?:{_QUOTED}|[^\s"',;&}}]++)"""

# What marks a secret, which is kept, and the secret.
_FORMS = (
    (r"://", r"[^\s/:@]{0,128}+:(?![0-9]+/)[^\s\"']{1,256}(?=@)|[^\s/@]{1,512}+(?=@)"),
    (r"\b", r"(?-i:eyJ[\w-]{8}|AKIA[0-9A-Z]{12}|gh[pousr]_\w{8}|glpat-|xox[abp]-)[\w.-]*+"),
    (r"authorization: ?(?:bearer |basic |token )|\b(?:bearer|basic) (?=[\w.~+/=-]{12})", r"[\w.~+/=-]++"),
    (rf"(?:{_SURE_NAMES}|{_UNSURE_NAMES}|\bpass|\bsig)(?:=| = )", _VALUE),
    (rf"(?:{_SURE_NAMES})(?:{_QUOTE}: *+|: ++)|--(?:{_SURE_NAMES}|token) ", _VALUE),
    (rf"(?:{_UNSURE_NAMES}){_QUOTE}: *+", _QUOTED),
    (rf"(?:{_UNSURE_NAMES}): ++", r"(?=[\w.~+/=-]{0,64}[0-9])[\w.~+/=-]{8,}+"),
    # An environment variable, in JSON or as Go prints it.
    (rf"name(?:{_QUOTE})?: ?{_QUOTED}, ?(?:{_QUOTE})?value(?:{_QUOTE})?: ?", _QUOTED),
    (r"PRIVATE KEY-----", r"[\w\s+/=\\]{16,}+"),
    # A container's command, of which the program's name stays.
    (r"""exec: \\?"[^\s"]{1,256}+ """, r'[^"]{1,4096}+'),
    (r"lifecycle hook \(\[[^\s\]]{1,256}+ ", r"(?s:.++)"),
)
_SECRETS = "|".join(f"({mark})(?:{secret})" for mark, secret in _FORMS)
# Most messages have none of these, and looking for them is far quicker.
_SIGNS = (
    *("pass", "pwd", "key", "token", "secret", "credential", "sig", "://", "bearer", "basic", "value", "exec"),
    *("eyj", "akia", "ghp_", "gho_", "ghu_", "ghs_", "ghr_", "lifecycle hook", "glpat-", "xox"),
)


def hide_credentials(text: str) -> str:
    lowered = text.lower()
    if not any(sign in lowered for sign in _SIGNS):
        return text
    return re.sub(_SECRETS, lambda found: f"{found[found.lastindex or 0]}[hidden]", text, flags=re.IGNORECASE)
