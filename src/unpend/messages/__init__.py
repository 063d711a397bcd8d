"""The one reader of what Kubernetes components write in events and statuses."""
