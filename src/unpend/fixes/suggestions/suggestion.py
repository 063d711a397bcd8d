"""What the functions that suggest a change get, and what they give."""

from typing import NamedTuple

from unpend.fixes.moves.move import Move, PatchBuilder
from unpend.messages.containers.container import ContainerFailure, PodContainer
from unpend.model.objects.pods import Pod
from unpend.model.patches import (
    FieldPath,
    PatchOperation,
    make_set_operations,
    value_at,
)
from unpend.model.templates import (
    find_container_paths,
)
from unpend.simulation.controllers.fix_target import FixTarget, RawObject


class FailingWorkload(NamedTuple):
    """A workload, and the container that fails in one of its pods."""

    target: FixTarget
    container: PodContainer
    failure: ContainerFailure

    @property
    def template_spec(self) -> RawObject:
        return value_at(self.target.template, ("spec",)) or {}

    @property
    def is_bare_pod(self) -> bool:
        """Only part of a pod is read, so a change must not copy or replace a whole field of one."""
        return isinstance(self.target.subject, Pod)

    @property
    def container_path(self) -> FieldPath | None:
        """Where the container is in the template's spec. None for one that a webhook has injected."""
        return find_container_paths(self.template_spec, ()).get(self.container.name)

    def name_setting(self, setting: str) -> str:
        """Says whose setting is meant, if the pod has several containers."""
        spec = self.container.pod.spec
        return f"{setting} of {self.container.name}" if len(spec.containers + spec.init_containers) > 1 else setting


class Suggestion(NamedTuple):
    """A move, and what its simulation cannot show."""

    move: Move
    # A clause that starts with "whether".
    unknown: str


def set_fields(values: dict[FieldPath, object]) -> PatchBuilder:
    """Builds the patch that sets these values. The paths start at the pod's spec."""

    def build_patch(document: RawObject, spec_path: FieldPath) -> list[PatchOperation]:
        return make_set_operations(document, {(*spec_path, *path): value for path, value in values.items()})

    return build_patch
