machineTypesVersion: 1
machineTypes:
  - name: x2idn.16xlarge
    platform: eks
    cpu: 64
    memory: 1Ti
    maxPods: 737
  - name: rack-gpu
    cpu: 31500m
    memory: 256Gi
    arch: arm64
    devices:
      nvidia.com/gpu: 2
