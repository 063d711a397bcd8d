"""Facts about products, which a cluster does not tell. They are tables, so that a new fact needs no new branch.

- Machines and nodes: `machine_catalog.py`, `reservations.py`, `platforms.py` and the modules on labels. Start at
  `pool_definitions.py`, whose types they share.
- `admission/` has the Pod Security Standards and what webhooks write, and `operators/` is about custom resources.
- `causes/` and `filter_codes.py` have the stable codes, and `template_fields.py` the fields that can explain each.
"""
