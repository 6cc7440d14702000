# One job for each cluster or single node. List every member: each answers for all groups.
scrape_configs:
  - job_name: sqlsync
    scrape_interval: 15s
    static_configs:
      - targets: ["127.0.0.1:7070"]
    # For a node that has an http_token:
    # authorization: {credentials_file: /etc/prometheus/sqlsync-token}

rule_files: [alerts.yml]
