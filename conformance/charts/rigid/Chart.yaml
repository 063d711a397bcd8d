apiVersion: v2
name: rigid
description: No value reaches its tolerations. It has no subchart, so the cluster stores all of it.
version: 0.1.0
