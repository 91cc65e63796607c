# Workers on their own. More replicas than the input topic has partitions only serve /v1/score.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: loans-workers
spec:
  replicas: 2
  selector:
    matchLabels: {app: loans-workers}
  template:
    metadata:
      labels: {app: loans-workers}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9464"}
    spec:
      terminationGracePeriodSeconds: 60
      containers:
        - name: monitor
          image: hardness-monitor:0.1.0  # build deploy/Dockerfile, and push it to your registry
          args: [run, --role, worker, --config, /etc/hardness-monitor/monitor.toml]
          envFrom:
            - secretRef: {name: loans-monitor}
          env:
            - {name: HARDNESS_API__LISTEN, value: "0.0.0.0:8464"}
          ports:
            - {name: api, containerPort: 8464}
            - {name: metrics, containerPort: 9464}
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            timeoutSeconds: 5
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
---
apiVersion: v1
kind: Service
metadata:
  name: loans-workers
spec:
  selector: {app: loans-workers}
  ports:
    - {name: api, port: 8464, targetPort: api}
