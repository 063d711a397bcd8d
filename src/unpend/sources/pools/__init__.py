"""Reads the files that define node pools, which the user names with --pools.

Start at `pool_files`, which hands each file to the reader of its format: `hetzner` for kube-hetzner's Terraform text,
`terraform_json` for a plan or a state, `eksctl` for a ClusterConfig, and `custom_machine_types` for the user's own
machine types. The readers of pools all return `PoolDefinitions`. None of them runs Terraform or asks a cloud.
"""
