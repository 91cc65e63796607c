{{- if eq .Values.workers.mode "deployment" }}
{{- $role := list $ "workers" }}
{{- $ready := dict "httpGet" (dict "path" "/readyz" "port" 9464) }}
{{- if eq (dig "input" "format" "" .Values.settings) "kserve" }}
{{- /*
Events are sent once, so a worker must take them without a snapshot, and while Kafka is away. It opens this port only
once it has reached Kafka. So during an outage an update halts, and the pods on whose disks events wait are kept.
*/}}
{{- $ready = dict "tcpSocket" (dict "port" "api") }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "hardness.metadata" $role | nindent 2 }}
spec:
  {{- if eq .Values.workers.scaling.by "none" }}
  replicas: {{ int .Values.workers.replicas }}
  {{- end }}
  minReadySeconds: 10
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels:
      {{- include "hardness.selector" $role | nindent 6 }}
  template:
    {{- include "hardness.pod" (dict "root" $ "role" "workers" "state" (dict "emptyDir" dict) "ready" $ready) | nindent 4 }}
---
{{ include "hardness.service" $role }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "hardness.metadata" $role | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "hardness.selector" $role | nindent 6 }}
{{- end }}
