global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: millsight
    # A service's name resolves to all of its replicas.
    dns_sd_configs:
      - names: [ingest, detector, species, sorting, volume, fraud, webhook, dashboard]
        type: A
        port: 8000
    relabel_configs:
      - { source_labels: [__meta_dns_name], target_label: service }
