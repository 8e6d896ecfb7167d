global:
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: streamfim
    static_configs:
      - targets: ["worker:8377"]
