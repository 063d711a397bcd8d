force-needed:
  requests:
    cpu: 10m
where: ""
