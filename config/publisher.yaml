# Forecasts your own numbers: crawler run --config publisher.yaml
# Read the forecasts at http://127.0.0.1:8470/forecast/cpu.json

server:
  port: 8470

exchange:
  rivals: [baseline]
  surprise_threshold: 3

state_dir: ~/.local/state/forecast-publisher

feeds:
  # The feeds of a group are published together, and get z2 and z3 streams.
  - {name: cpu, machine: cpu_percent, every: 10, group: host}
  - {name: memory, machine: memory_megabytes, every: 10, group: host}

  # - name: queue_length
  #   url: http://127.0.0.1:9000/stats
  #   path: queues[0].length      # JMESPath
  #   token: {file: stats.token}  # or {env: NAME}, or {credential: NAME} under systemd

  # - name: request_rate
  #   prometheus: http://127.0.0.1:9090
  #   query: sum(rate(http_requests_total[1m]))
  #   history_days: 35            # how much history to start with

  # - name: orders
  #   csv: orders.csv             # rows that are there at the start become history
  #   value_column: amount

  # - name: backlog
  #   command: [./count-backlog, --queue, mail]   # no shell; it runs in this file's folder
  #   every: 30                   # seconds between readings; by default 60
  #   timeout: 10
