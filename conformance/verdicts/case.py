"""The input of one comparison, which can be saved and replayed."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self


@dataclass(frozen=True)
class Case:
    """A cluster, as manifests that the API server has not seen yet."""

    name: str
    release: str
    objects: list[dict]
    scheduler_config: dict | None = None

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            return cls(**json.loads(path.read_text()))
        except (TypeError, ValueError) as error:
            raise ValueError(f"{path} is not a saved case: {error}") from error

    def save(self, path: Path) -> None:
        path.write_text(json.dumps(asdict(self), indent=1))
