{{- if eq .Values.workers.mode "sidecar" }}
{{- /* On loopback the model needs no token. Only with cases does the worker need one, to ask the curator. */}}
{{- $secrets := concat .Values.secrets (ternary (list .Values.tokenSecret) list (not (empty .Values.settings.cases))) }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "hardness.metadata" (list $ "sidecar") | nindent 2 }}
data:
  patch.yaml: |
    # For the Deployment of your model, which then reaches a worker at http://127.0.0.1:8464.
    spec:
      template:
        metadata:
          {{- include "hardness.podMetadata" $ | nindent 10 }}
        spec:
          terminationGracePeriodSeconds: 90
          {{- include "hardness.pullSecrets" $ | nindent 10 }}
          initContainers:
            - {{ include "hardness.container" (list $ "workers" $secrets) | indent 14 | trim }}
              restartPolicy: Always  # it runs beside the model, and is stopped after the model's last event
              env:
                - {name: HARDNESS_SIDECAR, value: "true"}
              ports:
                - {name: hardness, containerPort: 9464}
              # No startup or readiness probe, or the model would wait for the monitor.
              livenessProbe: {httpGet: {path: /healthz, port: 9464}, initialDelaySeconds: 120, timeoutSeconds: 5}
          volumes:
            {{- include "hardness.volumes" (list $ (dict "emptyDir" dict)) | nindent 12 }}
{{- end }}
