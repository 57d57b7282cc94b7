# Every key is optional. The values shown are the defaults.
# Check a file with `crawler check FILE`; a running daemon rereads it on SIGHUP.

exchange:
  rules: nearest                  # or classic, the original exchange's game
  rivals: [baseline, official]    # who else plays on the embedded exchange
  demo: [machine, datasets, simulations]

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
