{{- define "ebprofd.name" -}}
{{ contains .Chart.Name .Release.Name | ternary .Release.Name (printf "%s-%s" .Release.Name .Chart.Name) | trunc 63 | trimSuffix "-" }}
{{- end }}

{{- define "ebprofd.selector" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "ebprofd.metadata" -}}
name: {{ include "ebprofd.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "ebprofd.selector" . | nindent 2 }}
  app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}

{{- define "ebprofd.image" -}}
image: {{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
{{- end }}

{{- define "ebprofd.confined" -}}
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
# Under SELinux, the ordinary container type may not read a host path.
seLinuxOptions: { type: spc_t }
{{- end }}

{{- define "ebprofd.reader" -}}
securityContext:
  {{- include "ebprofd.confined" . | nindent 2 }}
  runAsNonRoot: true
  capabilities: { drop: [ALL] }
{{- end }}

{{- /* Helm reads every number as a float, and would print a large one as 1e+06. A list repeats its key. */}}
{{- define "ebprofd.config" -}}
{{- range $key, $values := .Values.config }}
{{- range kindIs "slice" $values | ternary $values (list $values) }}
{{ $key }} = {{ toJson . }}
{{- end }}
{{- end }}
{{- end }}
