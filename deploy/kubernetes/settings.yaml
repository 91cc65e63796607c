# Shared by the curator and the workers. They also need a Secret, which docs/deploy.md shows how to make.
apiVersion: v1
kind: ConfigMap
metadata:
  name: loans-monitor
data:
  monitor.toml: |
    [kafka]
    bootstrap_servers = "kafka:9092"

    [topics]
    input = "loans"

    [reference]
    path = "/var/lib/hardness-monitor/reference.csv"

    [snapshots]
    url = "s3://your-bucket/loans"

    [state]
    path = "/var/lib/hardness-monitor/state"

    [metrics]
    listen = "0.0.0.0:9464"
