"""Where a pod's own spec says that it should run."""

from unpend.model.objects.nodes import HOSTNAME_LABEL
from unpend.model.objects.pods import Pod
from unpend.model.selectors import Requirements, requirements_from_labels


def list_node_requirements(pod: Pod) -> Requirements:
    """What every node for the pod must meet. Affinity with several terms adds nothing certain."""
    required = pod.spec.affinity.node_affinity.required
    terms = required.node_selector_terms if required else ()
    only = terms[0].match_expressions + terms[0].match_fields if len(terms) == 1 else ()
    return requirements_from_labels(pod.spec.node_selector) + only


def pinned_node_of(pod: Pod) -> str | None:
    for requirement in list_node_requirements(pod):
        if (
            requirement.key in (HOSTNAME_LABEL, "metadata.name")
            and requirement.operator == "In"
            and len(requirement.values) == 1
        ):
            return requirement.values[0]
    return None


def describe_node_selection(pod: Pod) -> str:
    required = pod.spec.affinity.node_affinity.required
    parts = (
        [f"nodeSelector {','.join(map(str, requirements_from_labels(pod.spec.node_selector)))}"]
        if pod.spec.node_selector
        else []
    )
    return " and ".join([*parts, *([f"node affinity {required}"] if required else [])])
