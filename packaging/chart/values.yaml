image:
  # `make image` builds it; push it to a registry that the nodes can reach.
  repository: localhost/ebprofd
  # The chart's appVersion if empty.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# The daemon's config file: the keys are the long options of ebprofd.
config:
  group-by: namespace,pod,container,process
  interval: 60s
  keep: 7d
  max-size: 1G
  gzip: true
  # Keep it well below resources.limits.memory.
  max-memory: 384M

# On each node, profiles are in HOSTPATH/profiles and the cursor of push is in HOSTPATH/push.
hostPath: /var/lib/ebprofd

# The user of the sidecars, and the group that may read the profiles.
readerID: 65532

capabilities: [BPF, PERFMON, SYS_ADMIN, SYS_PTRACE, DAC_READ_SEARCH, SYSLOG]

# For a node of up to 32 CPUs. With each doubling of that, double both limits and config.max-memory.
resources:
  requests: { cpu: 20m, memory: 128Mi }
  limits: { cpu: 500m, memory: 512Mi }

# The daemon is unready when it has written nothing for this long, and is restarted half an hour after that.
# It must be longer than config.interval.
staleMinutes: 5

serve:
  enabled: true
  port: 6480
  # A Secret with the key `token`. With one, serve listens on the pod's address. Without, it listens on loopback,
  # which `kubectl port-forward` reaches.
  tokenSecret: ""
  extraArgs: []
  resources:
    requests: { cpu: 5m, memory: 32Mi }
    limits: { cpu: "1", memory: 1Gi }

push:
  # The address of Pyroscope, or of an OTLP/HTTP receiver. The sidecar runs when this is set.
  url: ""
  # pyroscope, or otlp, which is an alpha protocol.
  protocol: pyroscope
  tenant: ""
  labels: {}
  # Secrets with the key `token`, `credentials` (USER:PASSWORD) and `ca.crt`.
  tokenSecret: ""
  basicAuthSecret: ""
  caSecret: ""
  extraArgs: []
  resources:
    requests: { cpu: 5m, memory: 32Mi }
    limits: { cpu: 500m, memory: 256Mi }

# Both need the Prometheus operator. Their labels are for its selectors.
podMonitor:
  # It needs serve.tokenSecret.
  enabled: false
  interval: 60s
  labels: {}
# The rules of alerts.yaml, as a PrometheusRule.
alerts:
  enabled: false
  labels: {}

tolerations:
  - operator: Exists
nodeSelector:
  kubernetes.io/os: linux
affinity: {}
priorityClassName: ""
podAnnotations: {}
podLabels: {}
