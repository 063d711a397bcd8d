"""Names what people save by mistake instead of a dump."""

import re

from unpend.errors import InputError
from unpend.sources.content import Content

_LOOKALIKES = (
    (rb"\s*(NAMESPACE|NAME|LAST SEEN)[ \t]+[A-Z]", "looks like a table from kubectl get"),
    (rb"\s*Name:[ \t]{2,}\S", "looks like the text of kubectl describe"),
    (
        rb"\s*(Error from server|error: |No resources found|The connection to the server|Unable to connect|E\d{4} )",
        "starts with an error message from kubectl",
    ),
    (rb"Cluster info dumped to ", "only names the folder that kubectl wrote, which is what to pass"),
    (rb"\s*<(!DOCTYPE|!doctype|html)", "looks like a web page"),
    (rb"(?s:PK\x03\x04|.{257}ustar[\x00 ])", "is an archive: unpack it and pass the folder"),
)


def not_a_dump(name: str, finding: str) -> InputError:
    return InputError(f"{name}: {finding}. To make a dump: kubectl get nodes,pods,pvc,pv,sc -A -o json > dump.json")


def refuse_lookalike(content: Content) -> None:
    head = content.head
    if len(head) == len(content.data) - content.start and not head.strip():
        raise not_a_dump(content.name, "is empty")
    for pattern, finding in _LOOKALIKES:
        if re.match(pattern, head):
            raise not_a_dump(content.name, finding)
