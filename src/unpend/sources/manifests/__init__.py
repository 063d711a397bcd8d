"""Reads manifests as the user wrote them: the files of -f, and what the kustomization of -k builds.

Start at `files`, whose `ManifestObject` remembers where in its file an object stands, so that it can be edited.
`check_input` reads all that `check` is given, a chart included, and adds the line on which each object starts.
"""
