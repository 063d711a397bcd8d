"""Checks unpend against real Kubernetes control planes.

Each of these folders asks one question:

- `verdicts`: does unpend say of a pod what kube-scheduler says? Run it with `python -m conformance`.
- `fixes`: does each listed fix get the pods running? Run it with `python -m conformance.fixes`.
- `forecasts`: are as many pods placed as `check` and `whatif` predict?
- `agents`: is `coverage` right about the DaemonSet and taint eviction controllers?
- `commands`: do reading a live cluster, `--apply` and the printed commands work with the real kubectl and helm?

`pytest conformance` runs the last three, and the tests of the first two. All of them start a cluster from
`control_plane`, so start reading there. They fill it with objects from `builders`.
"""
