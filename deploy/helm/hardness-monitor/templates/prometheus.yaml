{{- define "hardness.operatorMetadata" -}}
{{ merge (include "hardness.metadata" . | fromYaml) (dict "labels" (first .).Values.prometheus.labels) | toYaml }}
{{- end }}

{{- /* The files are links to the one copy in deploy/. A checkout without links has only their paths. */}}
{{- define "hardness.file" -}}
{{- $text := (first .).Files.Get (print "files/" (last .)) }}
{{- if not (contains "hardness_" $text) }}{{ fail (print "files/" (last .) " must be a link to its file in deploy/") }}{{ end }}
{{- $text }}
{{- end }}

{{- if .Values.prometheus.podMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- include "hardness.operatorMetadata" (list $ "monitor") | nindent 2 }}
spec:
  selector:
    matchLabels: {hardness-monitor/release: {{ quote .Release.Name }}}
  podMetricsEndpoints:
    - port: hardness
      interval: 15s
      honorLabels: true  # or a target's label `role` or `monitor` would displace those that the rules go by
{{- end }}
{{- if .Values.prometheus.rules }}
{{- $alerts := include "hardness.file" (list $ "alerts.yml") | replace "{{ $externalURL }}/user/runbook.md" .Values.prometheus.runbookUrl }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "hardness.operatorMetadata" (list $ "rules") | nindent 2 }}
spec:
  groups:
    {{- concat (include "hardness.file" (list $ "recording.yml") | fromYaml).groups (fromYaml $alerts).groups | toYaml | nindent 4 }}
{{- end }}
{{- if .Values.prometheus.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- merge (include "hardness.metadata" (list $ "dashboard") | fromYaml) (dict "labels" (dict "grafana_dashboard" "1")) | toYaml | nindent 2 }}
data:
  hardness-monitor.json: |
    {{- include "hardness.file" (list $ "hardness-monitor.json") | nindent 4 }}
{{- end }}
