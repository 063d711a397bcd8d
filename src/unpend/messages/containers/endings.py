"""Says why the last run of a container ended."""

from collections.abc import Sequence

from unpend.catalog.causes import containers as causes
from unpend.catalog.causes.remedies import Remedy
from unpend.messages.containers import kubelet_kills
from unpend.messages.containers.container import ContainerFailure, PodContainer
from unpend.messages.containers.exit_codes import LOST_REASONS, SIGKILL, SIGTERM, explain_exit_code, format_exit_code
from unpend.messages.containers.last_words import LastWords, find_last_words_row, match_last_words
from unpend.messages.containers.restarts import START_ERROR_REASONS
from unpend.messages.parsing import parse_single_reason
from unpend.messages.signatures.running import PROCESS_START
from unpend.model.objects.pods import ContainerStateTerminated, ResourceRequirements
from unpend.model.quantities import to_scheduler_units
from unpend.text.english import format_amount, join_sentences, upper_first
from unpend.text.redacted import is_redacted, read_last_words_mark


def explain_ending(container: PodContainer, log_lines: Sequence[str] = (), *, is_loop: bool) -> ContainerFailure:
    """`log_lines` are those of the run that ended. A single ending is told in the past tense."""
    if failure := _explain_start_error(container):
        return failure
    failure = _explain_run(container, log_lines, is_loop=is_loop)
    has_run_since = not container.status.state.terminated
    will_run_again = is_loop and container.status.restart_count > 0
    return failure._replace(log="previous" if has_run_since or will_run_again else "current")


def list_last_words(container: PodContainer) -> list[str]:
    """The lines of the termination message, if the program wrote it. The runtime writes its own errors there too."""
    ending = container.last_ending
    if ending is None or ending.reason in (*START_ERROR_REASONS, *LOST_REASONS) or is_redacted(ending.message):
        return []
    return ending.message.strip().splitlines()


def _explain_start_error(container: PodContainer) -> ContainerFailure | None:
    states = (container.status.state.waiting, container.last_ending)
    messages = [state.message or state.reason for state in states if state and state.reason in START_ERROR_REASONS]
    if not messages:
        return None
    message = messages[0]
    reason = parse_single_reason(message)
    meaning = reason.explain() if reason and reason.signature is PROCESS_START else None
    meaning = meaning or PROCESS_START.explain({"cause": message})
    error = "the snapshot leaves out why" if is_redacted(message) else meaning.facts["cause"]
    clause = f"{container.title} cannot start its process: {error}"
    return ContainerFailure(meaning.cause_code, clause, f"{container.name}: {meaning.brief}", meaning.advice)


def _explain_run(container: PodContainer, log_lines: Sequence[str], *, is_loop: bool) -> ContainerFailure:
    ending = container.last_ending
    if ending is None:
        return kubelet_kills.explain_hook_kill(container) or _describe_unrecorded_ending(container)
    if ending.reason == "OOMKilled":
        return _explain_memory_kill(container, is_loop=is_loop)
    if ending.reason in LOST_REASONS:
        return _describe_lost_container(container, is_loop=is_loop)
    words = _find_last_words(container, ending, log_lines)
    # A hook fails too when the program ends under it, so what the program says comes first.
    hook_kill = None if words else kubelet_kills.explain_hook_kill(container)
    kill = hook_kill or kubelet_kills.explain_sandbox_kill(container, ending, is_loop=is_loop)
    if failure := kill or kubelet_kills.explain_probe_kill(container, ending):
        return failure
    if not ending.exit_code:
        return _describe_completion(container)
    return _explain_error(container, ending.exit_code, words, is_loop=is_loop)


def _find_last_words(
    container: PodContainer, ending: ContainerStateTerminated, log_lines: Sequence[str]
) -> LastWords | None:
    """What a program wrote before it was stopped, or before it succeeded, is not why it ended."""
    if ending.exit_code in (0, SIGKILL, SIGTERM):
        return None
    if mark := read_last_words_mark(ending.message):
        return find_last_words_row(*mark)
    return match_last_words(list_last_words(container)) or match_last_words(log_lines)


def _explain_error(
    container: PodContainer, exit_code: int, words: LastWords | None, *, is_loop: bool
) -> ContainerFailure:
    exit_text = format_exit_code(exit_code)
    clause = f"{container.title} {'keeps ending' if is_loop else 'ended'} with {exit_text}"
    crashes = f"{container.name} {'crashes' if is_loop else 'failed'}"
    if words:
        brief = f"{crashes}: {words.label} (exit code {exit_code})"
        clause += f", because {words.meaning}"
        return ContainerFailure(words.cause.code, clause, brief, words.advice, remedies=words.remedies)
    meaning = explain_exit_code(exit_code)
    cause = meaning.cause or (causes.CRASH_LOOP if is_loop else causes.CONTAINER_FAILED)
    detail = f"{upper_first(exit_text)} means that {meaning.meaning}." if meaning.meaning else ""
    if cause is causes.KILLED_BY_SIGNAL:
        detail = join_sentences(detail, kubelet_kills.name_possible_killers(container))
    brief = f"{crashes} with exit code {exit_code}" + (f" ({meaning.label})" if meaning.label else "")
    return ContainerFailure(cause.code, clause, brief, meaning.advice, detail)


def _explain_memory_kill(container: PodContainer, *, is_loop: bool) -> ContainerFailure:
    killed = "is killed" if is_loop else "was killed"
    # During a resize, the limit in force is the one in the status.
    if limit := _format_memory_limit(container.status.resources) or _format_memory_limit(container.spec.resources):
        clause = f"for using more than its memory limit of {limit} (OOMKilled)"
        brief = f"at its {limit} memory limit"
        advice = "Raise the container's memory limit, or make the program use less."
    elif limit := _format_memory_limit(container.pod.spec.resources):
        clause = f"because its pod uses more than the pod's memory limit of {limit} (OOMKilled)"
        brief = f"at the pod's {limit} memory limit"
        advice = "Raise the limit in the pod's spec.resources, which all of its containers share."
    else:
        clause = "because its node runs out of memory (OOMKilled), as it has no memory limit"
        brief = "as its node runs out of memory"
        advice = "Request the memory that it really uses, so that it gets a node with that much to spare."
    return ContainerFailure(
        causes.OUT_OF_MEMORY.code,
        f"{container.title} {killed} {clause}",
        f"{container.name} {killed} {brief}",
        advice,
        remedies=(Remedy.MORE_MEMORY,),
    )


def _format_memory_limit(resources: ResourceRequirements | None) -> str:
    limit = resources.limits.get("memory") if resources and resources.limits else None
    return format_amount("memory", to_scheduler_units("memory", limit)) if limit else ""


def _describe_completion(container: PodContainer) -> ContainerFailure:
    return ContainerFailure(
        causes.COMPLETES_IN_LOOP.code,
        f"{container.title} finishes with exit code 0, and restartPolicy Always starts it again",
        f"{container.name} finishes (exit code 0) and is started again",
        "A server has to stay in the foreground, and an image with only a shell needs a command. "
        "Work that is meant to finish belongs in a Job or an init container.",
    )


def _describe_unrecorded_ending(container: PodContainer) -> ContainerFailure:
    return ContainerFailure(
        causes.CRASH_LOOP.code,
        f"{container.title} keeps ending",
        f"{container.name} keeps ending",
        detail="Its status does not say how its last run ended.",
    )


def _describe_lost_container(container: PodContainer, *, is_loop: bool) -> ContainerFailure:
    return ContainerFailure(
        (causes.CRASH_LOOP if is_loop else causes.CONTAINER_FAILED).code,
        f"{container.title} ended while its runtime was not watching",
        f"{container.name} was lost by its runtime",
        "Check whether the node, or its container runtime, was restarted.",
        "Its exit code is made up by the runtime, and says nothing about the program.",
    )
