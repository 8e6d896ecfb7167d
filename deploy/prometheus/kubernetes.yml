# For a Prometheus inside the cluster. The name is that of the Service in ../kubernetes/workers.yaml.
rule_files: [alerts.yml]

scrape_configs:
  - job_name: streamfim
    scrape_interval: 5s
    dns_sd_configs:
      - names: [streamfim-workers.streamfim.svc.cluster.local]
        type: A
        port: 8377
        refresh_interval: 5s
