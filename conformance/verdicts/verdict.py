"""What becomes of one waiting pod, in the terms that the scheduler and unpend share."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Verdict:
    """An outcome, with the feasible nodes, the scheduler's message, and the preemption victims on each node."""

    outcome: str
    feasible: list[str] = field(default_factory=list)
    message: str | None = None
    victims: dict[str, list[str]] = field(default_factory=dict)

    def differences(self, other: "Verdict") -> tuple[str, ...]:
        """Returns the names of the fields that differ."""
        return tuple(name for name, value in vars(self).items() if value != getattr(other, name))

    def __str__(self) -> str:
        details = [f"{name}: {value}" for name, value in vars(self).items() if value and name != "outcome"]
        return "; ".join([self.outcome, *details])
