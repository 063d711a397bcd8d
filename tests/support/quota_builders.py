"""Quotas, LimitRanges, and the events with which they refuse the workload `p`."""

from tests.support.builders import api_object, event


def quota(entries, name="q", **spec):
    """`entries` has the used amount and the limit of each."""
    hard = {entry: limit for entry, (_, limit) in entries.items()}
    used = {entry: amount for entry, (amount, _) in entries.items()}
    return api_object("ResourceQuota", name, "shop", spec={"hard": hard, **spec}, status={"hard": hard, "used": used})


def limit_range(**item):
    return api_object("LimitRange", "bounds", "shop", spec={"limits": [{"type": "Container", **item}]})


def refusal(message, kind="ReplicaSet"):
    about = (kind, "p-1" if kind == "ReplicaSet" else "p")
    return event("FailedCreate", f'Error creating: pods "p-x" is forbidden: {message}', about)


def exceeded(entry, requested="1", used="1", limited="1"):
    return f"exceeded quota: q, requested: {entry}={requested}, used: {entry}={used}, limited: {entry}={limited}"
