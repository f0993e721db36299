global:
  scrape_interval: 15s
  evaluation_interval: 30s

rule_files: [alerts.yml]

scrape_configs:
  # Every API process reports the totals of the whole gateway, so one target is enough.
  - job_name: freshgate
    authorization: {credentials_file: /run/secrets/admin_key}
    static_configs:
      - targets: ["api:8080"]
  - job_name: triton
    static_configs:
      - targets: ["triton:8002"]
