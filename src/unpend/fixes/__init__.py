"""Searches for the smallest change that lets a workload run, and checks each candidate in simulation.

A *move* is one thing that a person could do, such as adding a toleration or lowering a request. A *fix* is a set of
moves after which the workload's whole rollout succeeds in simulation. Four fields of a move steer the search:

- Its `key` names the setting that it changes. A fix has one move for each key, so a later move replaces an earlier
  one: a request that was lowered too little is lowered again, and the fix shows one cut.
- Its `impact` says what it gives up: nothing but a slip, the last change, nothing much, money, or a guarantee. Fixes
  are ordered by their highest impact first. A fix of high risk counts as one that gives up a guarantee.
- Its `risk` says how much harm it could do. A fix is as risky as its riskiest move, and the user sees that.
- Its `cost` says how far it departs from what the workload's author meant. A fix costs the sum of its moves. Costs
  only order the fixes of one impact and risk, and nobody sees them.

Moves only suggest, and the simulation decides. So a move need not know whether it is enough, or what it will run into
next. The search finds that out, and asks for more moves at the place where the simulation got stuck.

Start with `search.py`, which walks through an example. `next_moves.py` chooses the moves for a stuck simulation, and
`moves/` holds them and says how to add one. `plans.py` turns a set of moves into changes of objects, and
`placement_warnings.py` judges the nodes that the pods then get. `propose.py` is the way in: it runs a search for
each workload, and `competition.py` tells it which of the fixes need the same nodes.

Pods that have a node and fail there give the search no obstacle. `failing_pods.py` is the way in for those, and leads
to `rollbacks.py` and `suggestions/`.
"""
