{{- $profiles := "/var/lib/ebprofd/profiles" -}}
{{- $serve := .Values.serve -}}
{{- $push := .Values.push -}}
{{- $fresh := printf "find %s -mindepth 1 -maxdepth 1 -mmin -%d | grep -q ." $profiles (int .Values.staleMinutes) -}}
{{- $pushSecrets := compact (list $push.tokenSecret $push.basicAuthSecret $push.caSecret) | uniq -}}
{{- if and $push.tokenSecret $push.basicAuthSecret }}
{{- fail "push.tokenSecret and push.basicAuthSecret are both set; keep one" }}
{{- end -}}
{{- $protocol := $push.protocol | default "pyroscope" -}}
{{- if not (has $protocol (list "pyroscope" "otlp")) }}
{{- fail (printf "push.protocol is %q; it must be pyroscope or otlp" (toString $protocol)) }}
{{- end -}}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  {{- include "ebprofd.metadata" . | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "ebprofd.selector" . | nindent 6 }}
  updateStrategy:
    # No surge: a directory takes one daemon at a time.
    rollingUpdate: { maxUnavailable: 10%, maxSurge: 0 }
  template:
    metadata:
      labels:
        {{- include "ebprofd.selector" . | nindent 8 }}
        {{- with .Values.podLabels }}{{ toYaml . | nindent 8 }}{{ end }}
      annotations:
        checksum/config: {{ include "ebprofd.config" . | sha256sum | quote }}
        kubectl.kubernetes.io/default-container: ebprofd
        {{- with .Values.podAnnotations }}{{ toYaml . | nindent 8 }}{{ end }}
    spec:
      hostPID: true
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        # containerd refuses a sandbox that has a group and no user.
        runAsUser: {{ int .Values.readerID }}
        runAsGroup: {{ int .Values.readerID }}
        fsGroup: {{ int .Values.readerID }}
        seccompProfile: { type: RuntimeDefault }
      {{- $placement := pick .Values "tolerations" "nodeSelector" "affinity" "priorityClassName" }}
      {{- range $key, $value := set $placement "imagePullSecrets" .Values.image.pullSecrets }}
      {{- if $value }}{{ dict $key $value | toYaml | nindent 6 }}{{ end }}
      {{- end }}
      initContainers:
        # The kubelet makes a host path for root alone. These two belong to the readers' group.
        - name: directories
          {{- include "ebprofd.image" . | nindent 10 }}
          command: [sh, -c, "mkdir -p -m 750 {{ $profiles }} && mkdir -p -m 770 /var/lib/ebprofd/push"]
          securityContext:
            {{- include "ebprofd.confined" . | nindent 12 }}
            runAsUser: 0
            capabilities: { drop: [ALL] }
          resources: {{- toYaml .Values.resources | nindent 12 }}
          volumeMounts:
            - { name: state, mountPath: /var/lib/ebprofd }
      containers:
        - name: ebprofd
          {{- include "ebprofd.image" . | nindent 10 }}
          command:
            - ebprofd
            - --config=/etc/ebprofd/ebprofd.conf
            - --output={{ $profiles }}
            - --cgroup-root=/host/sys/fs/cgroup
            - --log-root=/host/var/log
          env:
            - name: EBPROFD_HOST
              valueFrom: { fieldRef: { fieldPath: spec.nodeName } }
          securityContext:
            {{- include "ebprofd.confined" . | nindent 12 }}
            # Kubernetes gives added capabilities to root only.
            runAsUser: 0
            capabilities:
              drop: [ALL]
              add: {{ toJson .Values.capabilities }}
            # The runtime's profile would forbid reading any process outside this container.
            appArmorProfile: { type: Unconfined }
            {{- if not (has "SYS_ADMIN" .Values.capabilities) }}
            # CRI-O's default profile allows bpf() only together with SYS_ADMIN.
            seccompProfile: { type: Unconfined }
            {{- end }}
          resources: {{- toYaml .Values.resources | nindent 12 }}
          readinessProbe:
            exec: { command: [sh, -c, {{ quote $fresh }}] }
            periodSeconds: 30
            timeoutSeconds: 10
          # Slow to act: while a disk is full, windows wait in memory, and a restart would lose them.
          livenessProbe:
            exec: { command: [sh, -c, {{ quote $fresh }}] }
            periodSeconds: 60
            timeoutSeconds: 10
            failureThreshold: 30
          volumeMounts:
            - { name: state, mountPath: /var/lib/ebprofd }
            - { name: config, mountPath: /etc/ebprofd, readOnly: true }
            - { name: cgroups, mountPath: /host/sys/fs/cgroup, readOnly: true }
            - { name: pod-logs, mountPath: /host/var/log/pods, readOnly: true }
            - { name: container-logs, mountPath: /host/var/log/containers, readOnly: true }
        {{- if $serve.enabled }}
        - name: serve
          {{- include "ebprofd.image" . | nindent 10 }}
          command:
            - ebprof
            - serve
            - {{ $profiles }}
            {{- if $serve.tokenSecret }}
            # IPv4 too.
            - "--listen=[::]:{{ $serve.port }}"
            - --token-file=/etc/ebprof/token
            {{- else }}
            - --listen=127.0.0.1:{{ $serve.port }}
            {{- end }}
            {{- with $serve.extraArgs }}{{ toYaml . | nindent 12 }}{{ end }}
          ports:
            - { name: http, containerPort: {{ $serve.port }} }
          {{- include "ebprofd.reader" . | nindent 10 }}
          resources: {{- toYaml $serve.resources | nindent 12 }}
          {{- range list "readinessProbe" "livenessProbe" }}
          {{ . }}:
            exec: { command: [wget, -q, -O, /dev/null, "http://127.0.0.1:{{ $serve.port }}/healthz"] }
            periodSeconds: 30
            timeoutSeconds: 10
          {{- end }}
          volumeMounts:
            - { name: state, mountPath: /var/lib/ebprofd, readOnly: true }
            {{- if $serve.tokenSecret }}
            - { name: serve-secret, mountPath: /etc/ebprof, readOnly: true }
            {{- end }}
        {{- end }}
        {{- if $push.url }}
        - name: push
          {{- include "ebprofd.image" . | nindent 10 }}
          command:
            - ebprof
            - push
            - {{ $profiles }}
            - {{ printf "--url=%s" $push.url | quote }}
            - {{ printf "--protocol=%s" $protocol | quote }}
            - --state=/var/lib/ebprofd/push/cursor
            {{- with $push.tenant }}
            - {{ printf "--tenant=%s" (toJson . | trimAll "\"") | quote }}
            {{- end }}
            {{- range $key, $value := $push.labels }}
            - {{ printf "--label=%s=%v" $key $value | quote }}
            {{- end }}
            {{- if $push.tokenSecret }}
            - --token-file=/etc/ebprof/token
            {{- end }}
            {{- if $push.basicAuthSecret }}
            - --basic-auth-file=/etc/ebprof/credentials
            {{- end }}
            {{- if $push.caSecret }}
            - --ca-file=/etc/ebprof/ca.crt
            {{- end }}
            {{- with $push.extraArgs }}{{ toYaml . | nindent 12 }}{{ end }}
          {{- include "ebprofd.reader" . | nindent 10 }}
          resources: {{- toYaml $push.resources | nindent 12 }}
          volumeMounts:
            # It may write only in push/: the rest is closed to its user.
            - { name: state, mountPath: /var/lib/ebprofd }
            {{- if $pushSecrets }}
            - { name: push-secrets, mountPath: /etc/ebprof, readOnly: true }
            {{- end }}
        {{- end }}
      volumes:
        - { name: state, hostPath: { path: {{ quote .Values.hostPath }}, type: DirectoryOrCreate } }
        - { name: config, configMap: { name: {{ include "ebprofd.name" . }} } }
        - { name: cgroups, hostPath: { path: /sys/fs/cgroup, type: Directory } }
        - { name: pod-logs, hostPath: { path: /var/log/pods, type: Directory } }
        - { name: container-logs, hostPath: { path: /var/log/containers, type: DirectoryOrCreate } }
        {{- if and $serve.enabled $serve.tokenSecret }}
        - { name: serve-secret, secret: { secretName: {{ quote $serve.tokenSecret }}, defaultMode: 0440 } }
        {{- end }}
        {{- if and $push.url $pushSecrets }}
        - name: push-secrets
          projected:
            defaultMode: 0440
            sources:
              {{- range $pushSecrets }}
              - secret: { name: {{ quote . }} }
              {{- end }}
        {{- end }}
