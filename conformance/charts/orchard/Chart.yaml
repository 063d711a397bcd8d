apiVersion: v2
name: orchard
description: Keys that no convention would suggest, a schema, random output, and a subchart under two aliases.
version: 1.2.3
dependencies:
  - {name: press, version: 0.4.0, alias: cider-press}
  - {name: press, version: 0.4.0, alias: juicer}
