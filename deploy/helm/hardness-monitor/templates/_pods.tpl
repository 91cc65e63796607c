{{/* What the roles share. A template that needs a role takes (list $ "workers") or (list $ "curator"). */}}

{{- define "hardness.selector" -}}
app.kubernetes.io/name: hardness-monitor
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "hardness.metadata" -}}
name: {{ (first .).Release.Name }}-{{ last . }}
namespace: {{ (first .).Release.Namespace | quote }}
labels:
  {{- include "hardness.selector" . | nindent 2 }}
{{- end }}

{{- define "hardness.name" -}}
{{ .Values.settings.name | default .Values.settings.topics.input }}
{{- end }}

{{- define "hardness.settings" -}}
{{- $own := dict "state" (dict "path" "/var/lib/hardness-monitor/state") "metrics" (dict "listen" "0.0.0.0:9464") }}
{{- /* Helm reads every number as a float, and a class or a seed of 1.0 is not 1. */}}
{{- range merge $own .Values.settings | toToml | trim | splitList "\n" }}
{{ if regexMatch `^[^=]+ = [-\d., \[\]]+$` . }}{{ regexReplaceAll `\.0(,|\]|$)` . "${1}" }}{{ else }}{{ . }}{{ end }}
{{- end }}
{{- end }}

{{- define "hardness.podMetadata" -}}
labels:
  hardness-monitor/release: {{ .Release.Name | quote }}
annotations:
  hardness-monitor/settings: {{ include "hardness.settings" . | sha256sum | quote }}
  {{- if not .Values.prometheus.podMonitor }}
  prometheus.io/scrape: "true"
  prometheus.io/port: "9464"
  {{- end }}
{{- end }}

{{/* All that a container of the monitor has, also in a model's pod. Takes (list $ role secrets). */}}
{{- define "hardness.container" -}}
{{- $ := first . }}{{ $role := index . 1 -}}
name: hardness-monitor
image: {{ printf "%s:%s" $.Values.image.repository ($.Values.image.tag | default $.Chart.AppVersion) | quote }}
args: [run, --role, {{ trimSuffix "s" $role }}, --config, /etc/hardness-monitor/monitor.toml]
envFrom:
  {{- range last . | uniq }}
  - secretRef: {name: {{ quote . }}}
  {{- else }} []
  {{- end }}
resources: {{ (get $.Values $role).resources | toJson }}
securityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  readOnlyRootFilesystem: true
  allowPrivilegeEscalation: false
  capabilities: {drop: [ALL]}
  seccompProfile: {type: RuntimeDefault}
volumeMounts:
  - {name: hardness-settings, mountPath: /etc/hardness-monitor, readOnly: true}
  - {name: hardness-tmp, mountPath: /tmp}
  - {name: hardness-state, mountPath: /var/lib/hardness-monitor}
  {{- range $.Values.volumeMounts }}
  - {{ toJson . }}
  {{- end }}
{{- end }}

{{/* Takes (list $ source), the source of the state's volume. */}}
{{- define "hardness.volumes" -}}
- {name: hardness-settings, configMap: {name: {{ (first .).Release.Name }}-settings}}
- {name: hardness-tmp, emptyDir: {}}
- {{ merge (dict "name" "hardness-state") (last .) | toJson }}
{{- range (first .).Values.volumes }}
- {{ toJson . }}
{{- end }}
{{- end }}

{{- define "hardness.pullSecrets" -}}
{{- with .Values.image.pullSecrets -}}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- end }}

{{/* A pod of the monitor's own. Takes a dict of root, role, state (a volume's source) and ready (a probe's action). */}}
{{- define "hardness.pod" -}}
{{- $ := .root }}{{ $own := get $.Values .role }}
{{- $labels := merge (include "hardness.selector" (list $ .role) | fromYaml) $own.podLabels }}
{{- $metadata := dict "labels" $labels "annotations" $own.podAnnotations -}}
metadata:
  {{- merge (include "hardness.podMetadata" $ | fromYaml) $metadata | toYaml | nindent 2 }}
spec:
  serviceAccountName: {{ $.Release.Name }}-monitor
  automountServiceAccountToken: false
  enableServiceLinks: false
  terminationGracePeriodSeconds: 90
  securityContext:
    runAsNonRoot: true
    fsGroup: 10001
    fsGroupChangePolicy: OnRootMismatch
    seccompProfile: {type: RuntimeDefault}
  {{- include "hardness.pullSecrets" $ | nindent 2 }}
  {{- range $key, $value := pick $own "initContainers" "nodeSelector" "tolerations" "affinity" }}
  {{- with $value }}
  {{ $key }}: {{ toJson . }}
  {{- end }}
  {{- end }}
  containers:
    - {{ include "hardness.container" (list $ .role (concat $.Values.secrets (list $.Values.tokenSecret (get $own "databaseSecret")) | compact)) | indent 6 | trim }}
      env:
        - {name: HARDNESS_API__LISTEN, value: "0.0.0.0:8464"}
      ports:
        - {name: api, containerPort: 8464}
        - {name: hardness, containerPort: 9464}
      startupProbe: {httpGet: {path: /healthz, port: 9464}, periodSeconds: 2, failureThreshold: 60}
      livenessProbe: {httpGet: {path: /healthz, port: 9464}, timeoutSeconds: 5}
      readinessProbe: {{ merge (dict "timeoutSeconds" 5) .ready | toJson }}
      {{- if or (eq .role "workers") $own.databaseSecret }}
      {{- /* A pod leaves its Service while it is being stopped, not before. So it serves on until all nodes know. */}}
      lifecycle:
        preStop: {exec: {command: [sleep, "10"]}}
      {{- end }}
  volumes:
    {{- include "hardness.volumes" (list $ .state) | nindent 4 }}
{{- end }}

{{- define "hardness.service" -}}
apiVersion: v1
kind: Service
metadata:
  {{- include "hardness.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "hardness.selector" . | nindent 4 }}
  ports:
    - {name: api, port: 8464, targetPort: api}
{{- end }}
