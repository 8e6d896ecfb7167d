apiVersion: apps/v1
kind: Deployment
metadata:
  name: streamfim-serve
  labels: {app.kubernetes.io/name: streamfim, app.kubernetes.io/component: serve}
spec:
  replicas: 2
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {app.kubernetes.io/name: streamfim, app.kubernetes.io/component: serve}
  template:
    metadata:
      labels: {app.kubernetes.io/name: streamfim, app.kubernetes.io/component: serve}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false # they would be STREAMFIM_* variables
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: streamfim, app.kubernetes.io/component: serve}
      containers:
        - name: streamfim
          image: streamfim
          args: [run, --role, serve, --config, /etc/streamfim/streamfim.toml]
          env:
            - name: STREAMFIM_STORE
              valueFrom:
                secretKeyRef: {name: streamfim, key: store}
            - name: STREAMFIM_TOKEN
              valueFrom:
                secretKeyRef: {name: streamfim, key: token}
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
          lifecycle:
            preStop: # requests still arrive until every node has heard that this pod is leaving
              exec: {command: [sleep, "5"]}
          resources:
            requests: {cpu: 250m, memory: 256Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: settings, mountPath: /etc/streamfim, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: settings, secret: {secretName: streamfim-settings}}
        - {name: tmp, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata:
  name: streamfim
  labels: {app.kubernetes.io/name: streamfim, app.kubernetes.io/component: serve}
spec:
  selector: {app.kubernetes.io/name: streamfim, app.kubernetes.io/component: serve}
  ports:
    - {name: http, port: 8377, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: streamfim-serve
  labels: {app.kubernetes.io/name: streamfim, app.kubernetes.io/component: serve}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: streamfim, app.kubernetes.io/component: serve}
