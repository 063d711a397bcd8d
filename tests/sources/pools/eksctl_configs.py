"""A sample eksctl file, for the tests of its reader and of its editor."""

from pathlib import Path

from unpend.sources.formats.content import read_input
from unpend.sources.formats.json_or_yaml import parse_documents
from unpend.sources.pools.eksctl import read_eksctl_config

CONFIG = """\
kind: Note
---
apiVersion: eksctl.io/v1alpha5
kind: ClusterConfig
metadata: {name: shop, region: eu-west-1, version: 1.30}
availabilityZones: [eu-west-1a, eu-west-1b]
managedNodeGroups:
  - name: web
    instanceType: t3.medium  # cheap
    minSize: 1
    desiredCapacity: 2
    maxSize: 3
    maxPodsPerNode: 40
    labels: {public: true}
  - name: spot
    spot: true
    instanceTypes: [m5.2xlarge, m5.large]
    availabilityZones: [eu-west-1b]
    taints:
      - {key: spot, effect: NoSchedule}
nodeGroups:
  - name: old
    amiFamily: WindowsServer2022FullContainer
    taints:
      a: "b:NoExecute"
      c: ":NoSchedule"
  - name: picked
    instanceSelector: {vCPUs: 2}
    desiredCapacity: 0
"""


def read_config(text=CONFIG):
    """Saves the text as c.yaml in the current folder, and reads its second document."""
    Path("c.yaml").write_text(text)
    return read_eksctl_config(parse_documents(read_input("c.yaml"))[1], "c.yaml", 1)


def read_pool(name, text=CONFIG):
    return next(pool for pool in read_config(text).pools if pool.name == name)
