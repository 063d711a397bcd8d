"""Generated clusters, each with the answers that a real kube-scheduler gave on it."""

import gzip
import json

from tests.support.paths import DATA


def _read_cases():
    cases = []
    for path in sorted((DATA / "verdicts").glob("*.jsonl.gz")):
        lines = gzip.decompress(path.read_bytes()).splitlines()
        cases += [json.loads(line) for line in lines]
    return cases


# Each has the scheduler's version as `kubernetes`, a dump as `cluster`, and the answers by pod as `expected`.
CASES = _read_cases()
