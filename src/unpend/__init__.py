"""Says why a Kubernetes pod is not running. The names in `__all__` are the whole public API."""

from os import PathLike, fspath
from typing import Any

from unpend.errors import UnpendError

__version__ = "0.1.0"
__all__ = ["UnpendError", "__version__", "why"]


def why(dump: str | PathLike[str], *, namespace: str | None = None, kube_version: str | None = None) -> dict[str, Any]:
    """What `unpend why --from DUMP --all-nodes -o json` prints, as plain values. Bad input raises UnpendError."""
    from unpend.commands.loading import Question
    from unpend.commands.why import why as ask

    question = Question(dumps=(fspath(dump),), namespace=namespace, kube_version=kube_version, all_nodes=True)
    return ask(question).to_document().to_dict()
