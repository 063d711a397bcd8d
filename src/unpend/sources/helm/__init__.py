"""Reads Helm releases, charts and values, and renders a chart with the user's own `helm`.

Start at `installation`, which gathers a release's chart and values, and gives a `ChartRenderer` for them. `releases`
tells which release an object belongs to, and needs no helm. Values may hold passwords, so they reach helm through a
pipe and are never written to disk. Nothing here changes a release or a file of the user's.
"""
