profileVersion: 2
product: games
resources:
  - apiVersion: games.example.com/v1
    kind: GameRoom
    fields:
      nodeSelector: spec.placement.nodes
      tolerations: spec.placement.tolerate
      containers[app].resources: spec.size
    note: Players in the room are sent to the lobby.
  - apiVersion: games.example.com/v1
    kind: Arena
    template: spec.floors[].template
    replicas: spec.floors[].seats
    item: {key: name, label: games.example.com/floor}
    onChange: replacesPods
