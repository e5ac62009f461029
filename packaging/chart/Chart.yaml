apiVersion: v2
name: ebprofd
description: Continuous on-CPU and off-CPU profiler based on eBPF, on every node
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
