# The one curator, with the review page. A StatefulSet stops the old pod before it starts the new one.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: loans-curator
spec:
  replicas: 1
  serviceName: loans-curator
  selector:
    matchLabels: {app: loans-curator}
  template:
    metadata:
      labels: {app: loans-curator}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9464"}
    spec:
      terminationGracePeriodSeconds: 60
      securityContext: {fsGroup: 10001}
      containers:
        - name: monitor
          image: hardness-monitor:0.1.0  # build deploy/Dockerfile, and push it to your registry
          args: [run, --role, curator, --config, /etc/hardness-monitor/monitor.toml]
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
            requests: {cpu: 500m, memory: 1Gi}
            limits: {cpu: "2", memory: 4Gi}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: monitor-settings, mountPath: /etc/hardness-monitor, readOnly: true}
            - {name: monitor-tmp, mountPath: /tmp}
            - {name: state, mountPath: /var/lib/hardness-monitor}
      volumes:
        - {name: state, persistentVolumeClaim: {claimName: loans-curator}}
        - {name: monitor-settings, configMap: {name: loans-monitor}}
        - {name: monitor-tmp, emptyDir: {}}
---
# Holds the labels, and the reference file that you put there.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: loans-curator
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 5Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: loans-curator
spec:
  selector: {app: loans-curator}
  ports:
    - {name: api, port: 8464, targetPort: api}
