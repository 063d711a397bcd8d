"""Delivers fixes for the pods that an operator makes, where the user has no template to change.

If a profile describes the operator, `agents.operator_fixes` finds a change of its settings, an upgrade or a policy,
and `deliver` gives the commands for those; start there. For any other operator, `policy_fixes` offers an admission
policy that patches its pods as they are created. `admission_policies` writes that policy.
"""
