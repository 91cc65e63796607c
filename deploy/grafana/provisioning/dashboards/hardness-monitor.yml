apiVersion: 1
providers:
  - name: hardness-monitor
    type: file
    options:
      path: /etc/grafana/dashboards
