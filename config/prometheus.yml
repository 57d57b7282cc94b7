# A Prometheus for one machine: prometheus --config.file=prometheus.yml
# If you have one already, give it the job forecast-crawler and the rule file.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

scrape_configs:
  - job_name: node
    static_configs:
      - targets: [127.0.0.1:9100]

  - job_name: forecast-crawler
    # Without this, a forecast's own `instance` and `job` become `exported_instance` and `exported_job`.
    honor_labels: true
    static_configs:
      - targets: [127.0.0.1:9470]

rule_files: [alerts.yml]

alerting:
  alertmanagers:
    - static_configs:
        - targets: [127.0.0.1:9093]
