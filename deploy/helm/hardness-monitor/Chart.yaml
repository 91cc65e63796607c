apiVersion: v2
name: hardness-monitor
description: A sidecar that tells a production classifier when not to trust itself
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.29.0-0"  # for a sidecar that stops after its model
