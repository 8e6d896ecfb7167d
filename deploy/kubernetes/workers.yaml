# For Prometheus: one address for each worker of any role, and above all for those that are not ready.
apiVersion: v1
kind: Service
metadata:
  name: streamfim-workers
  labels: {app.kubernetes.io/name: streamfim}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: streamfim}
  ports:
    - {name: http, port: 8377, targetPort: http}
