"""Delivers a fix as edits of the manifests that -f names, or as a patch in the kustomization that -k names.

Start at `deliver`. A fix is a patch of the live object, so `rebase` first makes it a patch of the manifest. The file
may differ from the cluster in other ways too, so the effect of applying all of it is simulated again. `plain_files`
and `kustomization` then make the edits.
"""
