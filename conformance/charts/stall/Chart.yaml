apiVersion: v2
name: stall
description: A plain chart, which the tests copy and edit.
version: 1.0.0
