"""Delivers fixes for the pods that an operator makes, where a change of the workload would be undone.

Most come from a custom resource. Start at `resource_fixes`, which makes a fix into one of that resource.
`resource_owners` finds the resource, `resource_plans` chooses among several, and `resource_edits` carries the change
over to its fields, which a profile names or `inferred_fields` guesses. `manual_fixes` words what cannot be patched.

A per-node agent has no such resource. For one that a profile describes, `agents.operator_fixes` finds a change of the
operator's settings, an upgrade or a policy, and `deliver` gives the commands for those.

Where nothing else is known, `policy_fixes` offers an admission policy that patches the pods as they are created, and
`admission_policies` writes it.
"""
