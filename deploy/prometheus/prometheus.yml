global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [recording.yml, alerts.yml]

scrape_configs:
  - job_name: hardness-monitor  # HardnessTargetDown looks for "hardness" in the job's name
    static_configs:
      - targets: ["monitor:9464"]
