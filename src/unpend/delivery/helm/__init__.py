"""Delivers a fix as a change of a Helm release's values, by tracing the changed field back through the chart.

A chart may call its values anything, and do anything with them, so no key is taken on trust. Helm is used as a black
box: set values, render, and compare. Say that a fix lowers a container's CPU request from 500m to 50m, and that the
template has `resources: {{ toYaml .Values.worker.size }}`.

1. `verification` carries the fix over from the live object to the rendered one. That gives the desired object.
2. `candidate_keys` reads the template's text for keys that may set the field, such as those used near `resources:`.
   Here it finds `worker.size` and the keys below it. These are only guesses.
3. `value_markers` sets all the candidates at once, each to a marker of its own, and renders. If `unpend730002` turns
   up at `resources.requests.cpu`, then the key that had this marker, `worker.size.requests.cpu`, sets that field.
4. `values_search` tries real values for that key, until the chart renders what is desired. It prefers a key that
   changes nothing else, and goes back to step 2 with wider guesses if none works. It repeats this for each field.
5. `verification` takes all that the new values change, in every object, and simulates it as it did the fix.

`upgrade` runs these steps, and writes the result as values, a diff (`values_edit`) and a `helm upgrade`
(`command_lines`), with its `side_effects`. Where no value reaches the field, it gives a `post_renderer`. A `rollback`
needs no chart, only the release's history. Start at `deliver`, which also answers when no chart was named.
"""
