"""What each of Kubernetes' controllers makes of a workload: its pods, and the state from which a simulation starts.

Start with `start_states.py`, which hands a `WorkloadUpdate` to the module for its kind. `pod_templates.py` builds the
pods, and `revisions.py` knows the templates that a workload has had.
"""
