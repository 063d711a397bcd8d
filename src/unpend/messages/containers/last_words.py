"""What programs commonly write just before they end, and what it means."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from unpend.catalog.causes import containers as causes
from unpend.catalog.causes.cause_code import CauseCode
from unpend.catalog.causes.remedies import Remedy

# An error further up than this is one that the program lived through. The frames of a stack trace are not counted.
_LINES_SEARCHED = 8
_LONGEST_LINE = 2000
_STACK_FRAME = r"\s+(?:at |File \"|from |\.\.\. \d+ |/|\^)|goroutine \d+ |created by |[\w./*()\[\]-]{1,256}\(.*\)$"
# The levels of common log formats, and of klog, at which nothing fatal is written.
_HARMLESS_LEVEL = (
    r"""^[IW]\d{4} |^.{0,60}?(?:\b(?:TRACE|DEBUG|INFO|NOTICE|WARN|WARNING)\b|\[(?i:info|notice|warn|warning)\])"""
    r"""|\b(?:level|severity)"?[=:] ?"?(?i:trace|debug|info|warn)"""
)


class LastWords(NamedTuple):
    """One row of the table. The pattern is searched for in one line, in any letter case."""

    cause: CauseCode
    pattern: str
    sample: str
    # A clause that follows "its last words say that".
    meaning: str
    # A few words, for the overview. A snapshot tells the rows of one cause apart by it.
    label: str
    advice: str
    remedies: tuple[Remedy, ...] = ()


# Within one line, the first row that matches wins.
LAST_WORDS = (
    LastWords(
        causes.WRONG_ARCHITECTURE,
        r"exec format error|cannot execute binary file",
        "exec /server: exec format error",
        "its image is built for another CPU architecture",
        "wrong architecture",
        "Use a multi-architecture image, or select nodes by kubernetes.io/arch. "
        "A script that lacks its #! line fails in the same way.",
    ),
    LastWords(
        causes.UNSUPPORTED_CPU,
        r"CPU does not support x86-64-v\d|requires a CPU with AVX|illegal instruction|can only be run on AMD64 proc",
        "Fatal glibc error: CPU does not support x86-64-v2",
        "it needs instructions that the node's CPU lacks",
        "CPU too old",
        "Use a build for older CPUs, or pass the host's CPU type through to the node's virtual machine.",
    ),
    LastWords(
        causes.MISSING_LIBRARY,
        r"error (?:while )?loading shared librar|cannot open shared object file|GLIBC(?:XX)?_[\d.]+' not found"
        r"|ModuleNotFoundError|No module named|Cannot find module|ClassNotFoundException|NoClassDefFoundError"
        r"|Could not find or load main class",
        "app: error while loading shared libraries: libssl.so.3: cannot open shared object file",
        "a library or a module that it needs is missing",
        "missing library",
        "Add what is missing to the image, and check that no volume is mounted over it.",
    ),
    LastWords(
        causes.COMMAND_NOT_FOUND,
        r"^exec \S+: no such file or directory|exec user process caused:? \"?no such file|bad interpreter",
        "exec /entrypoint.sh: no such file or directory",
        "its command, or the interpreter that the command needs, is not in the image",
        "no command or interpreter",
        "If the file is there, check a script's #! line and its Windows line ends, or which libc a binary needs.",
    ),
    LastWords(
        causes.COMMAND_NOT_FOUND,
        r"executable file (?:\S+ )?not found|exec: \S+: stat \S+ no such file|: command not found$"
        r"|sh: (?:(?:line )?\d+: )?(?:exec: )?\S+: not found$",
        'exec: "serve": executable file not found in $PATH',
        "a command was not found in the image",
        "command not found",
        "Correct the container's command and args, or use an image that has the program.",
    ),
    LastWords(
        causes.COMMAND_NOT_EXECUTABLE,
        r"\bexec:? \S+: (?:permission denied|is a directory|operation not permitted)",
        'exec: "/entrypoint.sh": permission denied',
        "its command cannot be executed",
        "cannot execute",
        "Make the file executable for the container's user. For a script from a ConfigMap, set defaultMode: 0755.",
    ),
    LastWords(
        causes.HEAP_EXHAUSTED,
        r"java\.lang\.OutOfMemoryError|insufficient memory for the Java Runtime",
        "java.lang.OutOfMemoryError: Java heap space",
        "the JVM ran out of memory",
        "JVM out of memory",
        "Raise -Xmx or -XX:MaxRAMPercentage, and keep the container's memory limit above it.",
    ),
    LastWords(
        causes.HEAP_EXHAUSTED,
        r"JavaScript heap out of memory",
        "FATAL ERROR: Reached heap limit Allocation failed - JavaScript heap out of memory",
        "the JavaScript heap is full",
        "heap full",
        "Raise --max-old-space-size in NODE_OPTIONS, and keep the container's memory limit above it.",
    ),
    LastWords(
        causes.READ_ONLY_FILE_SYSTEM,
        r"read-only file ?system",
        'nginx: [emerg] mkdir() "/var/cache/nginx/client_temp" failed (30: Read-only file system)',
        "it writes to a read-only file system",
        "read-only file system",
        "Mount an emptyDir at that path. The root is read-only with readOnlyRootFilesystem, and a ConfigMap always is.",
    ),
    LastWords(
        causes.TOO_MANY_OPEN_FILES,
        r"too many open files|inotify (?:watch|instance)\w* (?:limit|has been) ?reached|number of file watchers",
        "failed to create fsnotify watcher: too many open files",
        "it may open no more files",
        "too many open files",
        "On the node, raise fs.inotify.max_user_instances and max_user_watches, or the runtime's limit on open files.",
    ),
    LastWords(
        causes.DISK_FULL,
        r"no space left on device|disk quota exceeded",
        'FATAL:  could not write lock file "postmaster.pid": No space left on device',
        "a volume or a disk is full",
        "disk full",
        "Expand the claim that holds that path, or free some space on it.",
    ),
    LastWords(
        causes.ADDRESS_IN_USE,
        r"address (?:already )?in use|EADDRINUSE|port \d+ (?:is|was) already in use",
        "listen tcp :9100: bind: address already in use",
        "the port that it listens on is taken",
        "port in use",
        "Change the port. The containers of a pod share their ports and, with hostNetwork, those of the node.",
    ),
    LastWords(
        causes.API_ACCESS_DENIED,
        r"forbidden: User \\?\"system:serviceaccount:",
        'pods is forbidden: User "system:serviceaccount:shop:web" cannot list resource "pods" in API group ""',
        "its service account lacks a right in the Kubernetes API",
        "no RBAC right",
        "Grant the verb and the resource that the log names, and check the namespace in the binding.",
    ),
    LastWords(
        causes.LOGIN_REFUSED,
        r"authentication failed|access denied for user|login failed for user|WRONGPASS|NOAUTH |ACCESS_REFUSED",
        'FATAL: password authentication failed for user "shop"',
        "a server rejects its credentials",
        "login refused",
        "Check the Secret that holds them. A database on an old volume keeps the password that it was first given.",
    ),
    LastWords(
        causes.PERMISSION_DENIED,
        r"bind\b.{0,60}permission denied|listen EACCES",
        "listen tcp :80: bind: permission denied",
        "it may not listen on its port",
        "port not allowed",
        "Listen on a port above 1023, or set the pod's sysctl net.ipv4.ip_unprivileged_port_start to 0.",
        (Remedy.UNPRIVILEGED_PORTS,),
    ),
    LastWords(
        causes.PERMISSION_DENIED,
        r"permission denied(?! \(publickey| for )|operation not permitted|\bEACCES\b|AccessDeniedException: /",
        "chown: /var/lib/data: Operation not permitted",
        "it lacks a permission",
        "permission denied",
        "Compare runAsUser, fsGroup and the dropped capabilities with the owner of the files. "
        "An NFS export may refuse even root.",
        (Remedy.VOLUME_GROUP,),
    ),
    LastWords(
        causes.CERTIFICATE_REJECTED,
        r"x509: certificate |certificate verify failed|PKIX path|self.signed certificate in|certificate has expired",
        "tls: failed to verify certificate: x509: certificate signed by unknown authority",
        "it does not trust a TLS certificate",
        "certificate rejected",
        "Check the certificate's names and dates, and that the container has its issuer's certificate.",
    ),
    LastWords(
        causes.NAME_NOT_RESOLVED,
        r"no such host|name or service not known|failure in name resolution|UnknownHostException|\bENOTFOUND\b"
        r"|EAI_AGAIN|could not (?:resolve|translate) host|host not found in upstream|\blookup \S+ on \S+:53",
        "dial tcp: lookup db.shop.svc on 10.96.0.10:53: no such host",
        "it cannot resolve a host name",
        "name not resolved",
        "Check that the Service of that name exists in that namespace, and that the cluster's DNS pods are ready.",
    ),
    LastWords(
        causes.API_OBJECT_MISSING,
        # A missing pod or namespace is mostly the answer to the user's own `kubectl logs`.
        r"Error from server \(NotFound\): (?!pods |namespaces )",
        'Error from server (NotFound): jobs.batch "migrations" not found',
        "an object that it asks the Kubernetes API for does not exist",
        "object not found",
        "Compare the name that the log gives, which is often in the container's args, with the objects in that "
        "namespace.",
    ),
    LastWords(
        causes.LEADER_ELECTION_LOST,
        r"leader ?election lost",
        'problem running manager {"error": "leader election lost"}',
        "it lost its leader election",
        "lost its lease",
        "It could not renew its lease in time. Look at the API server's latency, and at the container's CPU limit.",
    ),
    LastWords(
        causes.DEPENDENCY_UNREACHABLE,
        r"connection refused|ECONNREFUSED|connection to \S+ refused",
        "dial tcp 10.96.4.7:5432: connect: connection refused",
        "a server that it needs refuses the connection",
        "connection refused",
        "Check the address that the log names, and that the Service behind it has ready pods.",
    ),
    LastWords(
        causes.DEPENDENCY_UNREACHABLE,
        r"dial tcp \S+ i/o timeout|connect(?:ion)? time(?:d )?out|ETIMEDOUT|no route to host|network is unreachable",
        "dial tcp 10.96.0.1:443: i/o timeout",
        "a server that it needs does not answer",
        "no connection",
        "Check the address that the log names, and the NetworkPolicies and firewalls on the way to it.",
    ),
    LastWords(
        causes.SERVICE_LINK,
        r"(?:invalid|NumberFormatException|pars(?:e|ing)|convert|_PORT\b).{0,160}tcp://[\d.]{7,15}:\d",
        "ValueError: invalid literal for int() with base 10: 'tcp://10.96.4.7:8080'",
        "it gets a Service's address where it expects a port",
        "a Service sets its port",
        "Kubernetes sets NAME_PORT=tcp://... for each Service of the namespace. Set enableServiceLinks: false in the "
        "pod's spec, or set that variable yourself.",
        (Remedy.NO_SERVICE_LINKS,),
    ),
    LastWords(
        causes.BAD_ARGUMENTS,
        r"flag provided but not defined|unknown (?:shorthand |long )?flag|unrecognized (?:option|argument)",
        "flag provided but not defined: -metrics-addr",
        "it does not know one of its flags",
        "unknown flag",
        "Match the container's args to this version of the image.",
    ),
    LastWords(
        causes.MISSING_SETTING,
        r"(?:\benv|variable|(?-i:\b[A-Z]++_[A-Z]))\w*+.{0,80}"
        r"\b(?:not set|not defined|must be set|is required|is missing)"
        r"|missing (?:required )?env|unbound variable|could not resolve placeholder",
        "fatal: environment variable DATABASE_URL is not set",
        "a setting that it needs is not set",
        "missing setting",
        "Set it in the container's env, or in the ConfigMap or Secret that the container reads.",
    ),
)


def match_last_words(lines: Sequence[str]) -> LastWords | None:
    """The row for the last line that is a known error. The lines are oldest first."""
    shortened = (line[:_LONGEST_LINE].rstrip() for line in lines)
    statements = [line for line in shortened if line and not re.match(_STACK_FRAME, line)]
    for line in reversed(statements[-_LINES_SEARCHED:]):
        if re.search(_HARMLESS_LEVEL, line):
            continue
        for row in LAST_WORDS:
            if re.search(row.pattern, line, re.IGNORECASE):
                return row
    return None


def find_last_words_row(code: str, label: str) -> LastWords | None:
    """The row that a snapshot names in place of the words. Only the code is stable, so the label may match none."""
    rows = [row for row in LAST_WORDS if row.cause.code == code]
    return min(rows, key=lambda row: row.label != label, default=None)
