apiVersion: 1
providers:
  - name: millsight
    options: { path: /etc/grafana/dashboards }
