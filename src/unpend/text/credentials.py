"""Hides credentials in the words that a message quotes from a webhook, a registry, a runtime or a plugin."""

import re

# Whatever follows one of these names is a secret.
_SENSITIVE_NAMES = r"password|passwd|passphrase|pwd|(?:api|access|account|private|secret)[-_]?key"
# These are also plain words, which end a link in a chain of errors, and the names of images.
_AMBIGUOUS_NAMES = r"token|secret|credentials?|signature"

# A quote is escaped where the message holds JSON.
_QUOTE = r"""\\?["']"""
_QUOTED_VALUE = rf"""{_QUOTE}[^"']++["']"""
_ANY_VALUE = rf"""(?:{_QUOTED_VALUE}|[^\s"',;&}}]++)"""
_ENCODED_CHARACTER = r"[\w.~+/=-]"
# A user, and then the rest of the word, in which a password ends at the last @. Digits and a slash after the colon are
# a port and a path. The word is taken even if it has no @, so that it is not searched again for each URL in it.
_URL_FROM_USER = r"""://[^\s/:@]*+:(?![0-9]++/)(?P<rest>[^\s"']*+)"""
# How the tokens of JWT, AWS, GitHub, GitLab and Slack start. Case matters here.
_KNOWN_PREFIX = r"(?-i:eyJ[\w-]{8}|AKIA[0-9A-Z]{12}|gh[pousr]_\w{8}|glpat-|xox[abp]-)"

# Each pair is what marks a secret, which is kept, and the secret itself. The upper bounds and the possessive
# quantifiers guard against backtracking.
_MARKERS_AND_SECRETS = (
    # In a URL, as its user. `_hide_url_login` has dealt with a user that has a password.
    (r"://", r"[^\s/@]++(?=@)"),
    # A token that its own prefix gives away.
    (r"\b", rf"{_KNOWN_PREFIX}[\w.-]*+"),
    # An HTTP header. Without the header's name, only a long word counts.
    (
        rf"authorization: ?(?:bearer |basic |token )|\b(?:bearer|basic) (?={_ENCODED_CHARACTER}{{12}})",
        rf"{_ENCODED_CHARACTER}++",
    ),
    # After an equals sign.
    (rf"(?:{_SENSITIVE_NAMES}|{_AMBIGUOUS_NAMES}|\bpass|\bsig)(?:=| = )", _ANY_VALUE),
    # After a colon, or as a flag.
    (rf"(?:{_SENSITIVE_NAMES})(?:{_QUOTE}: *+|: ++)|--(?:{_SENSITIVE_NAMES}|token) ", _ANY_VALUE),
    # After an ambiguous name and a colon, only a quoted value counts, or a long word with a digit in it.
    (rf"(?:{_AMBIGUOUS_NAMES}){_QUOTE}: *+", _QUOTED_VALUE),
    (rf"(?:{_AMBIGUOUS_NAMES}): ++", rf"(?={_ENCODED_CHARACTER}{{0,64}}[0-9]){_ENCODED_CHARACTER}{{8,}}+"),
    # An environment variable, in JSON or as Go prints it.
    (rf"name(?:{_QUOTE})?: ?{_QUOTED_VALUE}, ?(?:{_QUOTE})?value(?:{_QUOTE})?: ?", _QUOTED_VALUE),
    # A key in PEM format.
    (r"PRIVATE KEY-----", r"[\w\s+/=\\]{16,}+"),
    # A container's command or hook, of which the program's name stays.
    (r"""exec: \\?"[^\s"]{1,256}+ """, r'[^"]{1,4096}+'),
    (r"lifecycle hook \(\[[^\s\]]{1,256}+ ", r"(?s:.++)"),
)
_MARKED_SECRET_PATTERN = "|".join(f"({marker})(?:{secret})" for marker, secret in _MARKERS_AND_SECRETS)
# Most messages have none of these words, and looking for them is far quicker than trying the pattern.
_KEYWORDS = (
    *("pass", "pwd", "key", "token", "secret", "credential", "sig", "://", "bearer", "basic", "value", "exec"),
    *("eyj", "akia", "ghp_", "gho_", "ghu_", "ghs_", "ghr_", "lifecycle hook", "glpat-", "xox"),
)


def hide_credentials(text: str) -> str:
    """Replaces each secret with "[hidden]". A secret that no name or known prefix marks stays in the text."""
    lowered = text.lower()
    if not any(keyword in lowered for keyword in _KEYWORDS):
        return text
    text = re.sub(_URL_FROM_USER, _hide_url_login, text)
    return re.sub(_MARKED_SECRET_PATTERN, _hide_after_marker, text, flags=re.IGNORECASE)


def _hide_url_login(match: re.Match[str]) -> str:
    password, _, address = match["rest"].rpartition("@")
    return f"://[hidden]@{address}" if password else match[0]


def _hide_after_marker(match: re.Match[str]) -> str:
    marker = match[match.lastindex or 0]
    return f"{marker}[hidden]"
