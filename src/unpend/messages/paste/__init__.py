"""Finds the messages in text that someone pasted: `kubectl describe`, events, logs, YAML, JSON or a bug report.

Start with `pasted_messages.parse_paste`, which runs the other modules in turn. `unescaping` and `unwrapping` put each
message on one line. `line_search` finds where it starts, by the table in `openings`, and where it ends. `pod_names` and
`pasted_pods` tell which pod it is about. A paste may be a large log, so the work must grow in line with its size.
"""
