"""The kinds of API object that unpend reads, under Kubernetes' own names. Start at `pods.py` and `nodes.py`.

Only the fields that unpend uses are declared, and decoding skips the rest. That keeps a large cluster quick to load. A
bare `ApiStruct` stands for a value of which only the presence matters.
"""
