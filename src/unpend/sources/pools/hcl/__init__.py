"""Reads Terraform text (HCL) without running Terraform.

`syntax` parses one file into a tree that knows the bytes of each value, which the editors need too. `configuration`
finds where the variables and locals of a folder are set. `evaluation` computes the `values` of expressions, and marks
each part that only Terraform could know, with a reason from `unknown_causes`. Read them in that order.
"""
