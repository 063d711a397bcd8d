"""Takes apart the lists of objections of Pod Security and of OpenShift's security context constraints.

A pod is refused until every objection is met, so none is ever left out.
"""

from itertools import filterfalse
from typing import NamedTuple

from unpend.catalog.admission.pod_security import CHECKS, format_objections, get_check
from unpend.messages.signatures.inner_causes.inner_cause import Facts
from unpend.messages.signatures.patterns import compile_pattern, quoted
from unpend.text.english import format_list


class Objection(NamedTuple):
    """One entry of Pod Security's list."""

    # The key in `catalog.admission.pod_security.CHECKS`, unless the check is newer than that table.
    check: str
    detail: str
    # Whether the message ends within it.
    is_cut: bool = False

    @property
    def containers(self) -> list[str]:
        lists = compile_pattern(_CONTAINERS).findall(self.detail)
        return [name.strip('" ') for names in lists for name in names.split(",")]

    @property
    def is_omission(self) -> bool:
        """Whether the pod only lacks a field, and sets none that is forbidden."""
        return " must set " in self.detail and " must not " not in self.detail


_CONTAINERS = r'\bcontainers? ("[^"]{1,63}"(?:, "[^"]{1,63}"){0,100})'
# An event is cut at 1,024 characters, so the last bracket may be missing.
_OBJECTION = r"(?:^|(?<=\)), ?)(?P<check>[^(),]{1,64}?) ?\((?P<detail>[^()]*+)\)?"
# The remedy says this once for all containers.
_DEMAND = r" must (?:not )?set (?:securityContext\.)?(?:allowPriv|capabilities\.drop|runAs|privileged|seccomp)[^;]*+"

_UNUSABLE_CONSTRAINT = rf"provider {quoted()}: Forbidden: not usable by user or service ?account(?:, ?)?"
_NEXT_CONSTRAINT_ITEM = r", (?=p\w{0,7}$)|(?<!:),? (?=provider |(?:spec|pod|containers|initContainers)[.\[])"
# What is left of an unusable constraint where the event is cut short.
_CUT_CONSTRAINT = r"(?:p\w{0,7}(?: [^:]*+)?|F\w{0,8}(?::(?: n(?:ot?(?: u[\w ]*+)?)?)?)?)?[. ]*+"
_CONSTRAINT_NOISE = rf"^provider {quoted()}:? ?\.?|(?<=: )Invalid value: |\[\]int64\{{[0-9, ]{{0,200}}\}}: "
_ID_FIELDS = ("runAsUser", "fsGroup", "supplementalGroups")
_GRANT = "a wider constraint to its service account, with oc adm policy add-scc-to-user"


def parse_objections(text: str) -> list[Objection]:
    objections = []
    for match in compile_pattern(_OBJECTION).finditer(text):
        name = match["check"].lower().replace("apparmor profiles", "apparmor profile")
        detail, is_cut = match["detail"].replace("\\", ""), not match[0].endswith(")")
        objections.append(Objection(name if name in CHECKS else match["check"], detail, is_cut))
    return objections


def describe_pod_security_objections(facts: Facts) -> Facts:
    """Gives `objections` and `remedy`."""
    objections = parse_objections(facts["cause"])
    checks = [get_check(objection.check) for objection in objections]
    opening = "Meet every objection, or it is refused again" if len(checks) > 1 else "Change the pod's template"
    remedy = f"{opening}: {'; '.join(check.remedy for check in checks) or 'correct its securityContext'}."
    if any(check.is_host_access for check in checks) or "hostpath" in facts["cause"].lower():
        remedy += (
            " A node agent that needs the host belongs in a namespace labelled "
            "pod-security.kubernetes.io/enforce=privileged, which lifts the checks for all pods there."
        )
    return {"objections": _list_objections(objections) or facts["cause"], "remedy": remedy}


def _list_objections(objections: list[Objection]) -> str:
    if not objections or not objections[-1].is_cut:
        return format_objections([(objection.check, _name_subject(objection)) for objection in objections])
    *whole, cut = objections
    phrases = [format_objections([(objection.check, _name_subject(objection))]) for objection in whole]
    phrases += [get_check(cut.check).phrase, "maybe more, as the message is cut short"]
    return format_list(phrases, most=len(phrases))


def _name_subject(objection: Objection) -> str:
    return compile_pattern(_DEMAND).sub("", objection.detail).replace('"', "").removeprefix("pod or ")


def describe_constraint_objections(facts: Facts) -> Facts:
    """Gives `objections` and `remedy`, without the constraints that the service account may not use."""
    listed = compile_pattern(_UNUSABLE_CONSTRAINT).sub("", facts["cause"].removeprefix("["))
    items = [_clean_constraint_item(item) for item in compile_pattern(_NEXT_CONSTRAINT_ITEM).split(listed)]
    objections = list(dict.fromkeys(filterfalse(compile_pattern(_CUT_CONSTRAINT).fullmatch, items)))
    if not objections:
        return {"objections": "its service account may use none that is listed", "remedy": f"Grant {_GRANT}."}
    remedy = f"{_advise_on_constraint_objections(objections)} If the pod needs what it sets, grant {_GRANT}."
    return {"objections": "; ".join(objections), "remedy": remedy}


def _advise_on_constraint_objections(objections: list[str]) -> str:
    fields = [next((field for field in _ID_FIELDS if field.lower() in item.lower()), "") for item in objections]
    if not any(fields):
        return "Remove those settings."
    unset = f"Leave {format_list(filter(None, fields))} unset, so that OpenShift picks from the namespace's range."
    return unset if all(fields) else f"{unset} Remove the other settings."


def _clean_constraint_item(item: str) -> str:
    item = compile_pattern(_CONSTRAINT_NOISE).sub("", item).rstrip("`, ")
    # The last item also holds the bracket that closes the list.
    return item.removesuffix("]").rstrip(", ") if item.count("]") > item.count("[") else item
