# helm install loans deploy/helm/hardness-monitor --values deploy/helm/example.yaml
image:
  repository: registry.example.com/hardness-monitor
tokenSecret: loans-tokens
settings:
  kafka: {bootstrap_servers: "kafka:9092"}
  topics: {input: loans}
  snapshots: {url: "s3://your-bucket/loans"}
  reference: {bootstrap: true}
