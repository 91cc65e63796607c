# The whole stack on the demo's data: export HARDNESS_API__TOKEN="$(openssl rand -hex 32)"; docker compose up
# Review page http://localhost:8464, Grafana http://localhost:3000, Prometheus http://localhost:9090,
# Alertmanager http://localhost:9093
name: hardness-monitor

x-monitor: &monitor
  build:
    context: .
    dockerfile: deploy/Dockerfile
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  environment:
    HARDNESS_API__TOKEN: ${HARDNESS_API__TOKEN:?set it to a long random text, such as that of openssl rand -hex 32}
    HARDNESS_STATE__URL: postgresql://monitor@postgres/monitor
    PGPASSWORD: ${HARDNESS_API__TOKEN:?}
  volumes:
    - ./deploy/compose/monitor.toml:/etc/hardness-monitor/monitor.toml:ro
    - monitor:/var/lib/hardness-monitor

services:
  kafka:
    image: apache/kafka:4.2.0
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: INSIDE://:19092,HOST://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_LOG_RETENTION_HOURS: 24
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:19092", --list]
      interval: 10s
      timeout: 20s
      retries: 12

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: monitor
      POSTGRES_PASSWORD: ${HARDNESS_API__TOKEN:?}  # the first one given stays its password
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=monitor]
      interval: 3s
      retries: 40

  # Stands in for your model: it writes the reference file once, and then sends records.
  traffic:
    <<: *monitor
    entrypoint: [python, -m, monitor.service.demo.traffic]
    command: [/etc/hardness-monitor/monitor.toml]
    depends_on:
      kafka: {condition: service_healthy}
    healthcheck:
      test: [CMD, test, -f, /var/lib/hardness-monitor/reference.csv]
      interval: 3s
      retries: 40

  monitor:
    <<: *monitor
    command: [run, --config, /etc/hardness-monitor/monitor.toml]
    depends_on:
      traffic: {condition: service_healthy}
      postgres: {condition: service_healthy}
    ports: ["127.0.0.1:8464:8464", "127.0.0.1:9464:9464"]
    stop_grace_period: 60s
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as web; web.urlopen('http://127.0.0.1:9464/readyz')"]
      interval: 10s
      start_period: 120s

  prometheus:
    image: prom/prometheus:v3.5.0
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --web.external-url=http://localhost:9090
      - --web.user-assets=/usr/share/hardness-monitor  # the runbook, which must open while the monitor is down
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./deploy/prometheus:/etc/prometheus:ro", "./docs:/usr/share/hardness-monitor:ro"]

  alertmanager:
    image: prom/alertmanager:v0.28.1
    environment:
      CRITICAL: ${ALERTS_CRITICAL_URL:-}
      WARNING: ${ALERTS_WARNING_URL:-${ALERTS_CRITICAL_URL:-}}
    # Alertmanager takes secrets from files alone.
    entrypoint:
      - sh
      - -ec
      - |
        printf %s "$$CRITICAL" > /run/alerts/critical-url
        printf %s "$$WARNING" > /run/alerts/warning-url
        exec alertmanager --config.file=/etc/alertmanager/alertmanager.yml --storage.path=/alertmanager \
          --web.external-url=http://localhost:9093 --cluster.listen-address=
    tmpfs: ["/run/alerts:mode=1777"]
    ports: ["127.0.0.1:9093:9093"]
    volumes: ["./deploy/alertmanager:/etc/alertmanager:ro"]

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_BASIC_ENABLED: "false"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/hardness-monitor.json
    depends_on: [prometheus]
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./deploy/grafana/provisioning:/etc/grafana/provisioning:ro
      - ./deploy/grafana/dashboards:/etc/grafana/dashboards:ro

volumes:
  kafka:
  monitor:
  postgres:
