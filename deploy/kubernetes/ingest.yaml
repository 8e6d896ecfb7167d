apiVersion: apps/v1
kind: Deployment
metadata:
  name: streamfim-ingest
  labels: {app.kubernetes.io/name: streamfim, app.kubernetes.io/component: ingest}
spec:
  replicas: 2 # they share the topic's partitions
  # A new worker refuses to run beside an old one with other field settings, so a rolling update would hang.
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: streamfim, app.kubernetes.io/component: ingest}
  template:
    metadata:
      labels: {app.kubernetes.io/name: streamfim, app.kubernetes.io/component: ingest}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false # they would be STREAMFIM_* variables
      terminationGracePeriodSeconds: 90
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: streamfim, app.kubernetes.io/component: ingest}
      containers:
        - name: streamfim
          image: streamfim
          args: [run, --role, ingest, --config, /etc/streamfim/streamfim.toml]
          env:
            - name: STREAMFIM_STORE
              valueFrom:
                secretKeyRef: {name: streamfim, key: store}
            - name: STREAMFIM_KAFKA_OPTION
              valueFrom:
                secretKeyRef: {name: streamfim, key: kafka-options, optional: true}
          ports:
            - {name: http, containerPort: 8377}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 20
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: settings, mountPath: /etc/streamfim, readOnly: true}
            - {name: kernels, mountPath: /var/cache/streamfim}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: settings, secret: {secretName: streamfim-settings}}
        - {name: kernels, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
