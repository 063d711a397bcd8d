apiVersion: v2
name: press
version: 0.4.0
