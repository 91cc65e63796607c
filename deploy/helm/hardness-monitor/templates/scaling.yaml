{{- $scaling := .Values.workers.scaling }}
{{- if ne $scaling.by "none" }}
{{- if gt (int .Values.workers.replicas) (int $scaling.maxReplicas) }}
{{- fail "workers.replicas is over workers.scaling.maxReplicas" }}
{{- end }}
{{- /* Each change of the group stops its reading for a moment, and lag is low whenever the workers just suffice. */}}
{{- $behavior := `{scaleDown: {stabilizationWindowSeconds: 900, policies: [{type: Pods, value: 1, periodSeconds: 300}]}}` }}
{{- if eq $scaling.by "keda" }}
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  {{- include "hardness.metadata" (list $ "workers") | nindent 2 }}
spec:
  scaleTargetRef: {name: {{ .Release.Name }}-workers}
  minReplicaCount: {{ int .Values.workers.replicas }}
  maxReplicaCount: {{ int $scaling.maxReplicas }}
  advanced:
    horizontalPodAutoscalerConfig:
      behavior: {{ $behavior }}
  triggers:
    - type: prometheus
      metadata:
        serverAddress: {{ quote $scaling.prometheusUrl }}
        query: {{ printf "sum(hardness_consumer_lag_records{monitor=%q})" (include "hardness.name" $) | quote }}
        threshold: {{ int $scaling.lagPerWorker | quote }}
        ignoreNullValues: "false"  # no figure is not the same as no lag
{{- else }}
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  {{- include "hardness.metadata" (list $ "workers") | nindent 2 }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ .Release.Name }}-workers}
  minReplicas: {{ int .Values.workers.replicas }}
  maxReplicas: {{ int $scaling.maxReplicas }}
  behavior: {{ $behavior }}
  metrics:
    - type: External
      external:
        metric:
          name: hardness_consumer_lag_records
          selector:
            matchLabels: {monitor: {{ include "hardness.name" $ | quote }}}
        target: {type: AverageValue, averageValue: {{ int $scaling.lagPerWorker | quote }}}
{{- end }}
{{- end }}
