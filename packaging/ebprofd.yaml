# Made from packaging/chart by `make manifest`; change the chart, not this file.
---
# Source: ebprofd/templates/configmap.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: ebprofd
  namespace: "kube-system"
  labels:
    app.kubernetes.io/name: ebprofd
    app.kubernetes.io/instance: "ebprofd"
    app.kubernetes.io/version: "0.1.0"
data:
  ebprofd.conf: |
    group-by = "namespace,pod,container,process"
    gzip = true
    interval = "60s"
    keep = "7d"
    max-memory = "384M"
    max-size = "1G"

---
# Source: ebprofd/templates/daemonset.yaml
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: ebprofd
  namespace: "kube-system"
  labels:
    app.kubernetes.io/name: ebprofd
    app.kubernetes.io/instance: "ebprofd"
    app.kubernetes.io/version: "0.1.0"
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: ebprofd
      app.kubernetes.io/instance: "ebprofd"
  updateStrategy:
    # No surge: a directory takes one daemon at a time.
    rollingUpdate: { maxUnavailable: 10%, maxSurge: 0 }
  template:
    metadata:
      labels:
        app.kubernetes.io/name: ebprofd
        app.kubernetes.io/instance: "ebprofd"
      annotations:
        checksum/config: "b93c5a9956983c041547e1405389a39dc02636a1f104e45fb251cdc36fe272e8"
        kubectl.kubernetes.io/default-container: ebprofd
    spec:
      hostPID: true
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        # containerd refuses a sandbox that has a group and no user.
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: { type: RuntimeDefault }
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
      - operator: Exists
      initContainers:
        # The kubelet makes a host path for root alone. These two belong to the readers' group.
        - name: directories
          image: localhost/ebprofd:0.1.0
          imagePullPolicy: IfNotPresent
          command: [sh, -c, "mkdir -p -m 750 /var/lib/ebprofd/profiles && mkdir -p -m 770 /var/lib/ebprofd/push"]
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            # Under SELinux, the ordinary container type may not read a host path.
            seLinuxOptions: { type: spc_t }
            runAsUser: 0
            capabilities: { drop: [ALL] }
          resources:
            limits:
              cpu: 500m
              memory: 512Mi
            requests:
              cpu: 20m
              memory: 128Mi
          volumeMounts:
            - { name: state, mountPath: /var/lib/ebprofd }
      containers:
        - name: ebprofd
          image: localhost/ebprofd:0.1.0
          imagePullPolicy: IfNotPresent
          command:
            - ebprofd
            - --config=/etc/ebprofd/ebprofd.conf
            - --output=/var/lib/ebprofd/profiles
            - --cgroup-root=/host/sys/fs/cgroup
            - --log-root=/host/var/log
          env:
            - name: EBPROFD_HOST
              valueFrom: { fieldRef: { fieldPath: spec.nodeName } }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            # Under SELinux, the ordinary container type may not read a host path.
            seLinuxOptions: { type: spc_t }
            # Kubernetes gives added capabilities to root only.
            runAsUser: 0
            capabilities:
              drop: [ALL]
              add: ["BPF","PERFMON","SYS_ADMIN","SYS_PTRACE","DAC_READ_SEARCH","SYSLOG"]
            # The runtime's profile would forbid reading any process outside this container.
            appArmorProfile: { type: Unconfined }
          resources:
            limits:
              cpu: 500m
              memory: 512Mi
            requests:
              cpu: 20m
              memory: 128Mi
          readinessProbe:
            exec: { command: [sh, -c, "find /var/lib/ebprofd/profiles -mindepth 1 -maxdepth 1 -mmin -5 | grep -q ."] }
            periodSeconds: 30
            timeoutSeconds: 10
          # Slow to act: while a disk is full, windows wait in memory, and a restart would lose them.
          livenessProbe:
            exec: { command: [sh, -c, "find /var/lib/ebprofd/profiles -mindepth 1 -maxdepth 1 -mmin -5 | grep -q ."] }
            periodSeconds: 60
            timeoutSeconds: 10
            failureThreshold: 30
          volumeMounts:
            - { name: state, mountPath: /var/lib/ebprofd }
            - { name: config, mountPath: /etc/ebprofd, readOnly: true }
            - { name: cgroups, mountPath: /host/sys/fs/cgroup, readOnly: true }
            - { name: pod-logs, mountPath: /host/var/log/pods, readOnly: true }
            - { name: container-logs, mountPath: /host/var/log/containers, readOnly: true }
        - name: serve
          image: localhost/ebprofd:0.1.0
          imagePullPolicy: IfNotPresent
          command:
            - ebprof
            - serve
            - /var/lib/ebprofd/profiles
            - --listen=127.0.0.1:6480
          ports:
            - { name: http, containerPort: 6480 }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            # Under SELinux, the ordinary container type may not read a host path.
            seLinuxOptions: { type: spc_t }
            runAsNonRoot: true
            capabilities: { drop: [ALL] }
          resources:
            limits:
              cpu: "1"
              memory: 1Gi
            requests:
              cpu: 5m
              memory: 32Mi
          readinessProbe:
            exec: { command: [wget, -q, -O, /dev/null, "http://127.0.0.1:6480/healthz"] }
            periodSeconds: 30
            timeoutSeconds: 10
          livenessProbe:
            exec: { command: [wget, -q, -O, /dev/null, "http://127.0.0.1:6480/healthz"] }
            periodSeconds: 30
            timeoutSeconds: 10
          volumeMounts:
            - { name: state, mountPath: /var/lib/ebprofd, readOnly: true }
      volumes:
        - { name: state, hostPath: { path: "/var/lib/ebprofd", type: DirectoryOrCreate } }
        - { name: config, configMap: { name: ebprofd } }
        - { name: cgroups, hostPath: { path: /sys/fs/cgroup, type: Directory } }
        - { name: pod-logs, hostPath: { path: /var/log/pods, type: Directory } }
        - { name: container-logs, hostPath: { path: /var/log/containers, type: DirectoryOrCreate } }
