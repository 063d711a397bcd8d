"""Where a pod's own spec says that it should run."""

from unpend.model.objects.nodes import HOSTNAME_LABEL
from unpend.model.objects.pods import Pod
from unpend.model.selectors import Requirements, requirements_from_labels


def list_node_requirements(pod: Pod) -> Requirements:
    """What every node for the pod must meet. Affinity with several terms adds nothing certain."""
    requirements = requirements_from_labels(pod.spec.node_selector)
    required = pod.spec.affinity.node_affinity.required
    if required and len(required.node_selector_terms) == 1:
        [term] = required.node_selector_terms
        return requirements + term.match_expressions + term.match_fields
    return requirements


def pinned_node_of(pod: Pod) -> str | None:
    """The only node that the pod's selector or affinity allows by name, as for a DaemonSet's pod."""
    for requirement in list_node_requirements(pod):
        is_about_name = requirement.key in (HOSTNAME_LABEL, "metadata.name")
        if is_about_name and requirement.operator == "In" and len(requirement.values) == 1:
            return requirement.values[0]
    return None


def describe_node_selection(pod: Pod) -> str:
    parts = []
    if pod.spec.node_selector:
        parts.append(f"nodeSelector {','.join(map(str, requirements_from_labels(pod.spec.node_selector)))}")
    if required := pod.spec.affinity.node_affinity.required:
        parts.append(f"node affinity {required}")
    return " and ".join(parts)
