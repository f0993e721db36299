apiVersion: 1
providers:
  - name: freshgate
    type: file
    options: {path: /var/lib/grafana/dashboards}
