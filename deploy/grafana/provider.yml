apiVersion: 1
providers:
  - name: streamfim
    type: file
    options:
      path: /etc/grafana/dashboards
