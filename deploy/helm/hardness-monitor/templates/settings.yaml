apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "hardness.metadata" (list $ "settings") | nindent 2 }}
data:
  monitor.toml: |
    {{- include "hardness.settings" $ | trim | nindent 4 }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "hardness.metadata" (list $ "monitor") | nindent 2 }}
  annotations: {{ toJson .Values.serviceAccount.annotations }}
automountServiceAccountToken: false
