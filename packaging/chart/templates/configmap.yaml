apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "ebprofd.metadata" . | nindent 2 }}
data:
  ebprofd.conf: |
    {{- include "ebprofd.config" . | trim | nindent 4 }}
