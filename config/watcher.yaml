# Watches what Prometheus collects: crawler run --config watcher.yaml
# The forecasts are at http://127.0.0.1:9470/metrics and /forecasts, and `crawler status` shows the incidents.

monitoring:
  port: 9470

state_dir: ~/.local/state/forecast-watcher

# Each query gives a stream for each of its series, once a minute. SIGHUP applies any change.
feeds:
  - name: cpu_percent
    prometheus: &prometheus http://127.0.0.1:9090
    query: clamp(100 * (1 - avg by (instance) (rate(node_cpu_seconds_total{mode="idle"}[2m]))), 0, 100)
    discover: true

  - name: memory_percent
    prometheus: *prometheus
    query: max by (instance) (100 * (1 - node_memory_MemAvailable_bytes / node_memory_MemTotal_bytes))
    discover: true

  - name: disk_percent
    prometheus: *prometheus
    query: >-
      max by (instance, mountpoint)
      (100 * (1 - node_filesystem_avail_bytes{fstype!~"tmpfs|ramfs|squashfs"} / node_filesystem_size_bytes))
    discover: true

  - name: received_bytes_per_second
    prometheus: *prometheus
    query: sum by (instance) (rate(node_network_receive_bytes_total{device!="lo"}[2m]))
    discover: true

bounds:
  "*_percent.*": [0, 100]

watch:
  horizons: [10m, 1h, 1d, 7d]
  # The first entry that matches a stream decides.
  alerts:
    - match: disk_percent.*
      above: 90             # alert a day before it is likely to get there
      min_deviation: 2
    - match: [cpu_percent.*, memory_percent.*]
      direction: up
      min_deviation: 10
      min_duration: 3m

  # Alerts reach Alertmanager through the rules in alerts.yml. To send them from here, remove the group `streams`
  # from that file, and add:
  # notify:
  #   - alertmanager: http://127.0.0.1:9093
