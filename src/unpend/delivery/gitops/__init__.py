"""Delivers a fix as a change of the Helm values inside an Argo CD Application, a Flux HelmRelease or a k3s HelmChart.

`embedded_values` finds those values among the user's manifests. Start at `deliver`, which has `delivery.helm` find the
value that makes the fix, and `values_edit` write it into the manifest.
"""
