{{- if .Values.podMonitor.enabled }}
{{- if not (and .Values.serve.enabled .Values.serve.tokenSecret) }}
{{- fail "podMonitor needs serve.enabled and serve.tokenSecret: without a token, serve listens on loopback alone" }}
{{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- include "ebprofd.metadata" . | nindent 2 }}
    {{- with .Values.podMonitor.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  selector:
    matchLabels:
      {{- include "ebprofd.selector" . | nindent 6 }}
  podMetricsEndpoints:
    - port: http
      interval: {{ .Values.podMonitor.interval }}
      authorization:
        credentials: { name: {{ quote .Values.serve.tokenSecret }}, key: token }
      relabelings:
        - { sourceLabels: [__meta_kubernetes_pod_node_name], targetLabel: instance }
{{- end }}
{{- if .Values.alerts.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "ebprofd.metadata" . | nindent 2 }}
    {{- with .Values.alerts.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  {{- $limit := printf "age_seconds > %d" (mul .Values.staleMinutes 60) }}
  {{- .Files.Get "alerts.yaml" | replace "age_seconds > 300" $limit | trim | nindent 2 }}
{{- end }}
