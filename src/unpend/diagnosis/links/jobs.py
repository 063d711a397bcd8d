"""Links a pod that lacks a Secret or a ConfigMap to what should have made it, or to Helm's order."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from unpend.catalog.system_components import SECRET_CONTROLLERS
from unpend.cluster.cluster import Cluster
from unpend.diagnosis.links import faults
from unpend.diagnosis.links.components import find_components
from unpend.diagnosis.links.link import Link
from unpend.diagnosis.templates import read_container_settings
from unpend.messages.signatures.starting import MISSING_OBJECT_KINDS
from unpend.model.meta import ApiObject, find_condition
from unpend.model.objects.workloads import HELM_HOOK_ANNOTATION, Job
from unpend.model.patches import value_at
from unpend.model.templates import read_template
from unpend.text.english import format_list
from unpend.text.notes import Note
from unpend.view import ClusterView

# A word that may be an object's name. A snapshot keeps such a word if it names a missing Secret or ConfigMap.
NAME_LIKE_WORD = re.compile(r"[A-Za-z0-9][-A-Za-z0-9_.]*")
# What follows an object's name in the name of a Job that makes it.
_MAKER_SUFFIX = re.compile(r"-(?:create|gen|init|setup|bootstrap|cert|secret|job)")
# The keys under which a pod's spec names a Secret or a ConfigMap that it reads.
_REFERENCE_KEYS = ("secret", "secretRef", "secretKeyRef", "configMap", "configMapRef", "configMapKeyRef")


def link_missing_object(view: ClusterView, namespace: str, kind: str, name: str) -> Link | None:
    return view.cluster.cached(
        _link_to_maker, view, namespace, MISSING_OBJECT_KINDS.get(kind.lower(), kind), name.rpartition("/")[2]
    )


def link_secret_controller(view: ClusterView, kind: str, name: str) -> Link | None:
    """A guess, since the custom resources that would name the Secret are not read."""
    if MISSING_OBJECT_KINDS.get(kind.lower()) != "Secret":
        return None
    for pattern, controller in SECRET_CONTROLLERS:
        if re.search(pattern, name.rpartition("/")[2]):
            components = find_components(view.cluster, controller.names)
            if link := faults.link_to_controller(view, components, controller.role, "cannot start"):
                return link.as_guess()
    return None


def advise_on_early_hook(view: ClusterView, subject: ApiObject, kind: str, name: str) -> Link | None:
    """For a pod or a Job that lacks an object, if Helm runs it before it applies the rest of its chart."""
    cluster = view.cluster
    owner = cluster.find_owner(subject.controller, subject.namespace) if subject.controller else None
    hooks = (owner or subject).metadata.annotations.get(HELM_HOOK_ANNOTATION, "")
    early = [hook for hook in ("pre-install", "pre-upgrade") if hook in hooks]
    if not early:
        return None
    missing = f"{MISSING_OBJECT_KINDS.get(kind.lower(), kind)} {name.rpartition('/')[2]}"
    text = (
        f"It is a {format_list(early)} hook, and Helm applies the rest of the chart only after it has finished. If "
        f"{missing} is part of that chart, make it a hook too, with a lower helm.sh/hook-weight."
    )
    return Link(notes=(Note(text),), keeps_advice=True)


def _link_to_maker(cluster: Cluster, view: ClusterView, namespace: str, kind: str, name: str) -> Link | None:
    guesses = []
    for job in cluster.cached(_index_incomplete_jobs).get((namespace, name), ()):
        words, read_names = cluster.cached(_read_job, job)
        # A Job that reads the object is another victim.
        finding = None if name in read_names else faults.diagnose_workload(view, job)
        if finding is None:
            continue
        root_cause = faults.make_root_cause(job.ref, f"which makes {kind} {name}", "cannot start", finding)
        # A word such as `db` may also be the name of a host.
        if name in words and any(kind.lower() in re.sub("[-_]", "", word.lower()) for word in words - {name}):
            advice = Note(f"Repair the Job: once it has made {kind} {name}, the pod starts by itself.")
            return Link(root_cause, (advice,))
        guesses.append(Link(root_cause).as_guess())
    return guesses[0] if guesses else None


def _index_incomplete_jobs(cluster: Cluster) -> Mapping[tuple[str, str], Sequence[Job]]:
    """By their namespace, and by each name that an object of their making may have."""
    jobs = defaultdict(list)
    for job in cluster.all(Job):
        if find_condition(job.status.conditions, "Complete", "True"):
            continue
        words, _ = cluster.cached(_read_job, job)
        for name in words | {job.name[: suffix.start()] for suffix in _MAKER_SUFFIX.finditer(job.name)}:
            jobs[job.namespace, name].append(job)
    return dict(jobs)


def _read_job(_: Cluster, job: Job) -> tuple[set[str], set[str]]:
    """The words in its commands, arguments and variables, and the names of the Secrets and ConfigMaps that it reads."""
    spec = value_at(read_template(job), ("spec",))
    words = set()
    for settings in read_container_settings(job).values():
        words.update(
            NAME_LIKE_WORD.findall(" ".join((*settings.arguments, *settings.variables, *settings.variables.values())))
        )
    return words, set(_list_read_names(spec))


def _list_read_names(value: object) -> Iterator[str]:
    if isinstance(value, list):
        for item in value:
            yield from _list_read_names(item)
    elif isinstance(value, dict):
        for key, item in value.items():
            if key in _REFERENCE_KEYS and isinstance(item, dict) and not item.get("optional"):
                yield str(item.get("secretName") or item.get("name"))
            else:
                yield from _list_read_names(item)
