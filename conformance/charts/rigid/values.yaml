share: 100m
site: {}
