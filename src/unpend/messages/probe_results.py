"""What a failed probe got, as the kubelet writes it in an `Unhealthy` event."""

import re
from typing import NamedTuple

from unpend.catalog.causes.remedies import Remedy
from unpend.text.credentials import hide_credentials_in_log
from unpend.text.english import format_quote
from unpend.text.redacted import OMITTED_MESSAGE


class ProbeResult(NamedTuple):
    """One row of the table. The sentences may use `{timeout}`, `{output}` and the groups of the pattern."""

    pattern: str
    sample: str
    # A clause that follows what the probe asks.
    meaning: str
    advice: str = ""
    # Whether a wrong port would give this result.
    may_be_wrong_port: bool = False
    # Whether a program that is still starting, or is overloaded, would give it.
    may_be_slow: bool = False
    remedy: Remedy | None = None


# The first row that matches wins.
PROBE_RESULTS = (
    ProbeResult(
        r"statuscode: (?P<status>40[13])",
        "HTTP probe failed with statuscode: 401",
        "gets HTTP status {status}",
        "Point the probe at a path that needs no login.",
    ),
    ProbeResult(
        r"statuscode: 404",
        "HTTP probe failed with statuscode: 404",
        "gets HTTP status 404",
        "The program does not serve that path: correct the probe's.",
        may_be_wrong_port=True,
    ),
    ProbeResult(
        r"statuscode: 400",
        "HTTP probe failed with statuscode: 400",
        "gets HTTP status 400",
        "Check whether the port needs scheme: HTTPS, or the program needs a Host header that it knows.",
    ),
    ProbeResult(
        r"statuscode: (?P<status>\d{3})",
        "HTTP probe failed with statuscode: 503",
        "gets HTTP status {status}",
        "The program answers that it is not well, often because of something that it depends on.",
        may_be_slow=True,
    ),
    ProbeResult(
        r"server gave HTTP response to HTTPS client",
        'Get "https://10.0.0.7:8080/": http: server gave HTTP response to HTTPS client',
        "is answered in plain HTTP",
        "Set the probe's scheme to HTTP.",
        remedy=Remedy.OTHER_PROBE_SCHEME,
    ),
    ProbeResult(
        r"malformed HTTP (?:response|status)",
        'Get "http://10.0.0.7:8443/": net/http: HTTP/1.x transport connection broken: malformed HTTP response "x"',
        "gets an answer that is not HTTP",
        "Set the probe's scheme to HTTPS, or use a grpc or tcpSocket probe.",
        may_be_wrong_port=True,
        remedy=Remedy.OTHER_PROBE_SCHEME,
    ),
    ProbeResult(
        r"dial tcp \S+ (?:connect|getsockopt): connection refused|curl: \(7\) ",
        'Get "http://10.0.0.7:8080/": dial tcp 10.0.0.7:8080: connect: connection refused',
        "the connection is refused",
        "Check that the program listens on that port, and on all addresses rather than on 127.0.0.1.",
        may_be_wrong_port=True,
        may_be_slow=True,
    ),
    ProbeResult(
        r"no route to host|network is unreachable",
        "dial tcp 10.0.0.7:8080: connect: no route to host",
        "the node has no route to the pod",
        "Look at the network plugin and the firewall on that node.",
    ),
    ProbeResult(
        r"context deadline exceeded|Client\.Timeout|i/o timeout|command .{0,2000}timed out|^timeout: ",
        'Get "http://10.0.0.7:8080/": context deadline exceeded (Client.Timeout exceeded while awaiting headers)',
        "gets no answer within {timeout}",
        "Raise the probe's timeoutSeconds, or give the container more CPU.",
        may_be_slow=True,
        remedy=Remedy.LONGER_PROBE_TIMEOUT,
    ),
    ProbeResult(
        r"executable file (?:\S+ )?not found|exec failed.{0,400}no such file",
        'OCI runtime exec failed: exec: "curl": executable file not found in $PATH: unknown',
        "that command is not found in the image",
        "Use a command that the image has, or an httpGet or tcpSocket probe.",
    ),
    ProbeResult(
        r": (?:command )?not found$",
        "/bin/sh: curl: not found",
        'gets "{output}"',
        "Use only programs that the image has. If that name is a variable, write $NAME: a shell runs $(NAME).",
    ),
    ProbeResult(
        r"service unhealthy \(responded with \"(?P<status>[A-Z_]+)\"",
        'service unhealthy (responded with "NOT_SERVING")',
        "gets the status {status}",
        "The program answers that it is not well, often because of something that it depends on.",
        may_be_slow=True,
    ),
)


def explain_probe_output(output: str, timeout: str) -> ProbeResult:
    """The row for this output, with its sentences filled in. An output that no row knows is quoted."""
    if output.strip() == OMITTED_MESSAGE:
        return ProbeResult("", "", "the snapshot leaves out what it gets", may_be_wrong_port=True, may_be_slow=True)
    # A command's output is the program's own, like a log.
    quote = format_quote("\n".join(hide_credentials_in_log(output.splitlines())))
    for row in PROBE_RESULTS:
        if match := re.search(row.pattern, output.strip()):
            return row._replace(meaning=row.meaning.format(timeout=timeout, output=quote, **match.groupdict()))
    return ProbeResult("", "", f'gets "{quote}"' if quote else "that fails with no output", may_be_slow=True)
