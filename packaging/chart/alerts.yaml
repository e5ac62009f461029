# Prometheus alerts on the metrics of `ebprof serve`. Outside Kubernetes, name this file in Prometheus's rule_files.
groups:
  - name: ebprofd
    rules:
      - alert: EbprofdStale
        expr: ebprofd_last_window_age_seconds > 300
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: ebprofd has stopped writing profiles on {{ $labels.instance }}
          description: The last window ended {{ $value | humanizeDuration }} ago. See the daemon's log, and whether its disk is full.
      - alert: EbprofdNoWindows
        expr: ebprofd_windows_total unless ebprofd_last_window_age_seconds
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: ebprofd has written no profile on {{ $labels.instance }}
          description: Run `ebprofd --check` there, and see the daemon's log.
      - alert: EbprofdLosingStacks
        expr: rate(ebprofd_lost_weight_total[15m]) / rate(ebprofd_weight_total[15m]) > 0.01
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: ebprofd loses {{ $value | humanizePercentage }} of the {{ $labels.kind }} profile on {{ $labels.instance }}
          description: ebprofd_lost_weight_by_cause_total has the cause, and the daemon's log says what to raise.
      - alert: EbprofdMissingCpuTime
        # Below a tenth of a CPU there are too few samples to tell.
        expr: >-
          rate(ebprofd_accounted_cpu_seconds_total[30m]) / (rate(ebprofd_target_cpu_seconds_total[30m]) > 0.1) < 0.8
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: ebprofd's samples cover {{ $value | humanizePercentage }} of the CPU time on {{ $labels.instance }}
          description: Some work is missing from the CPU profile. The notes of the latest window say more.
