global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [recording.yml, alerts.yml]

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["alertmanager:9093"]

scrape_configs:
  - job_name: hardness-monitor
    honor_labels: true  # or a target's label `role` or `monitor` would displace those that the rules go by
    static_configs:
      - targets: ["monitor:9464"]
