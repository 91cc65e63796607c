# One release is one monitor. docs/guides/deploying.md has an example.

image:
  repository: ""  # required: build deploy/Dockerfile, and push it to your registry
  tag: ""  # by default, the chart's appVersion
  pullSecrets: []  # names

# monitor.toml, as YAML. It needs kafka.bootstrap_servers, topics.input and snapshots.url.
# The chart sets the two listeners, state.path and sidecar. It refuses secrets here, since this becomes a ConfigMap.
settings: {}

# Secrets that exist already, by name. Each of their keys becomes a variable.
tokenSecret: ""  # required: HARDNESS_API__TOKEN, and any other token of the API
secrets: []  # all else, such as HARDNESS_KAFKA__SASL_PASSWORD and the bucket's credentials

# For every container of the monitor, such as Kafka's certificates.
volumes: []
volumeMounts: []

serviceAccount:
  annotations: {}  # such as a cloud's role for the bucket

workers:
  mode: deployment  # or "sidecar": no pods of their own, but a patch for your model's
  replicas: 2  # when they scale, the fewest
  scaling:
    by: none  # or "keda"; or "hpa", if an adapter serves hardness_consumer_lag_records as an external metric
    maxReplicas: 6  # more than the input has partitions only serve HTTP
    lagPerWorker: 5000  # records
    prometheusUrl: ""  # for KEDA, with its namespace: http://prometheus-operated.monitoring.svc:9090
  resources:
    requests: {cpu: 500m, memory: 512Mi}
    limits: {cpu: "2", memory: 1Gi}
  podAnnotations: {}
  podLabels: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}

curator:
  databaseSecret: ""  # one with HARDNESS_STATE__URL, for PostgreSQL in place of the volume
  replicas: 1  # more need databaseSecret
  storage:  # mounted at /var/lib/hardness-monitor
    size: 5Gi
    className: ""
    existingClaim: ""
  initContainers: []  # such as one that fetches the reference file to the volume `hardness-state`
  resources:
    requests: {cpu: 500m, memory: 1Gi}
    limits: {cpu: "2", memory: 4Gi}
  podAnnotations: {}
  podLabels: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}

prometheus:
  podMonitor: false  # for the Prometheus operator, in place of the pods' prometheus.io annotations
  # One copy of each serves all monitors, so switch them on in one release.
  rules: false
  dashboard: false  # a ConfigMap for Grafana's sidecar
  runbookUrl: ""  # required with rules: where people can read your copy of docs/runbook.md
  labels: {}  # by which your Prometheus selects, such as {release: kube-prometheus-stack}
