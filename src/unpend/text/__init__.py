"""Small helpers for the text that unpend writes, and for keeping secrets out of it.

`english.py` formats counts, lists and quotations, and `notes.py` has the types for advice and commands.
`scheduler_phrases.py` has kube-scheduler's wording, and `yaml_scalars.py` YAML's rules for plain values.

Three modules deal with secrets. `secrets.py` is the table of the fields of an object that may hold one.
`credentials.py` finds them in free text. `redacted.py` recognises the placeholder that a snapshot has instead of one.
"""
