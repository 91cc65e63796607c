{{- $role := list $ "curator" }}
{{- $storage := .Values.curator.storage }}
{{- $state := dict "persistentVolumeClaim" (dict "claimName" ($storage.existingClaim | default (print .Release.Name "-curator"))) }}
{{- $shared := .Values.curator.databaseSecret }}
{{- if $shared }}{{ $state = dict "emptyDir" dict }}{{ end }}
{{- if and (gt (int .Values.curator.replicas) 1) (not $shared) }}
{{- fail "Several curators need PostgreSQL: set curator.databaseSecret." }}
{{- end }}
{{- /* The site stays in its Service without Kafka or a snapshot: that is when people need it to say why. */}}
{{- $ready := dict "tcpSocket" (dict "port" "api") }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "hardness.metadata" $role | nindent 2 }}
spec:
  replicas: {{ .Values.curator.replicas }}
  {{- if $shared }}
  strategy: {type: RollingUpdate, rollingUpdate: {maxUnavailable: 0, maxSurge: 1}}
  {{- else }}
  {{- /* One process has the file. Unlike a StatefulSet, this also replaces a pod that never became ready. */}}
  strategy: {type: Recreate}
  {{- end }}
  selector:
    matchLabels:
      {{- include "hardness.selector" $role | nindent 6 }}
  template:
    {{- include "hardness.pod" (dict "root" $ "role" "curator" "state" $state "ready" $ready) | nindent 4 }}
---
{{ include "hardness.service" $role }}
{{- if not (or $shared $storage.existingClaim) }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "hardness.metadata" $role | nindent 2 }}
  annotations:
    helm.sh/resource-policy: keep  # it holds people's labels
spec:
  accessModes: [ReadWriteOnce]
  {{- with $storage.className }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests: {storage: {{ quote $storage.size }}}
{{- end }}
