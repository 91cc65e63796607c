# A worker in the model's own pod. The model reaches it at http://127.0.0.1:8464/v1/score.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: loans-model
spec:
  replicas: 2
  selector:
    matchLabels: {app: loans-model}
  template:
    metadata:
      labels: {app: loans-model}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9464"}
    spec:
      terminationGracePeriodSeconds: 60
      containers:
        - name: model
          image: your-model:1.0
        - name: monitor
          image: hardness-monitor:0.1.0  # build deploy/Dockerfile, and push it to your registry
          args: [run, --role, worker, --config, /etc/hardness-monitor/monitor.toml]
          envFrom:
            - secretRef: {name: loans-monitor}
          env:
            # Stay up and try again, whatever is wrong: a container that exits takes the whole pod out of service.
            - {name: HARDNESS_SIDECAR, value: "true"}
          ports:
            - {name: metrics, containerPort: 9464}
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
          # No readiness probe: the pod's readiness is the model's alone.
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            limits: {cpu: "2", memory: 1Gi}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: monitor-settings, mountPath: /etc/hardness-monitor, readOnly: true}
            - {name: monitor-tmp, mountPath: /tmp}
            - {name: monitor-state, mountPath: /var/lib/hardness-monitor}
      volumes:
        - {name: monitor-settings, configMap: {name: loans-monitor}}
        - {name: monitor-tmp, emptyDir: {}}
        - {name: monitor-state, emptyDir: {}}
