# Every key is optional. The values shown are the defaults.
# Check a file with `crawler check FILE`; a running daemon rereads it on SIGHUP.

exchange:
  # url: https://exchange.example # play there instead: see player.yaml
  # rules: nearest                # or classic, the original exchange's game
  rivals: [baseline, official]    # who else plays on the embedded exchange
  # demo: [machine, datasets, simulations]  # by default all, or none if there are feeds
  surprise_threshold: 3           # log a point whose z-score is further from zero

# feeds: streams of your own; see publisher.yaml
# server: let others play here; see exchange.yaml

streams:
  include: "*"                    # shell-style patterns: one, or a list
  exclude: []
  min_budget: 0
  min_history: 1                  # points to wait for before entering
  # delays: [70, 310]             # play only these; by default all that the exchange offers

bankroll:
  policy: evidence                # leave horizons that lose; or `everything`

logging:
  level: info
  format: auto                    # readable on a terminal, JSON elsewhere
  summary_seconds: 30

# monitoring:
#   port: 9470                    # /metrics and /health, on loopback
