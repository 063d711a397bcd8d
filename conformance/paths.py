"""The files of the repository that the conformance tests use."""

from pathlib import Path

ROOT = Path(__file__).parents[1]
ORCHARD = ROOT / "conformance/charts/orchard"
RIGID = ROOT / "conformance/charts/rigid"
SHIPPED_ROLE = ROOT / "deploy/clusterrole.yaml"
