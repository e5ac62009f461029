# For `promtool test rules`: each alert fires for the host that has its fault, and for no other.
rule_files: [../../packaging/chart/alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - { series: 'ebprofd_last_window_age_seconds{instance="well"}', values: 30x70 }
      - { series: 'ebprofd_windows_total{instance="well"}', values: 1+1x70 }
      - { series: 'ebprofd_weight_total{instance="well",kind="cpu"}', values: 0+1000x70 }
      - { series: 'ebprofd_lost_weight_total{instance="well",kind="cpu"}', values: 0+5x70 }
      - { series: 'ebprofd_target_cpu_seconds_total{instance="well"}', values: 0+60x70 }
      - { series: 'ebprofd_accounted_cpu_seconds_total{instance="well"}', values: 0+58x70 }
      - { series: 'ebprofd_weight_total{instance="idle",kind="cpu"}', values: 0x70 }
      - { series: 'ebprofd_lost_weight_total{instance="idle",kind="cpu"}', values: 0x70 }
      - { series: 'ebprofd_target_cpu_seconds_total{instance="idle"}', values: 0+1x70 }
      - { series: 'ebprofd_accounted_cpu_seconds_total{instance="idle"}', values: 0x70 }
      - { series: 'ebprofd_last_window_age_seconds{instance="stale"}', values: 0+60x70 }
      - { series: 'ebprofd_windows_total{instance="empty"}', values: 0x70 }
      - { series: 'ebprofd_weight_total{instance="lossy",kind="cpu"}', values: 0+1000x70 }
      - { series: 'ebprofd_lost_weight_total{instance="lossy",kind="cpu"}', values: 0+50x70 }
      - { series: 'ebprofd_target_cpu_seconds_total{instance="hole"}', values: 0+60x70 }
      - { series: 'ebprofd_accounted_cpu_seconds_total{instance="hole"}', values: 0+30x70 }
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 65m
        exp_samples:
          - { labels: '{alertname="EbprofdStale",instance="stale"}', value: 1 }
          - { labels: '{alertname="EbprofdNoWindows",instance="empty"}', value: 1 }
          - { labels: '{alertname="EbprofdLosingStacks",instance="lossy"}', value: 1 }
          - { labels: '{alertname="EbprofdMissingCpuTime",instance="hole"}', value: 1 }
