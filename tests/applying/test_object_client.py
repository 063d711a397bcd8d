"""Every request that changes a cluster goes through one module."""

import re
from pathlib import Path

import unpend

WRITE_REQUEST = re.compile(r"\bmutate\(|\"(?:POST|PUT|PATCH|DELETE)\"")


def test_no_other_module_writes_to_a_cluster():
    package = Path(unpend.__file__).parent
    writing_modules = [path for path in package.rglob("*.py") if WRITE_REQUEST.search(path.read_text())]
    assert set(writing_modules) == {package / "sources/api/client.py", package / "applying/object_client.py"}
