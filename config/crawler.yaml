# Every key is optional. The values shown are the defaults.
# Check a file with `crawler check FILE`; a running daemon rereads it on SIGHUP.

exchange:
  # url: https://exchange.example # play there instead; see `crawler init player`
  # rules: nearest                # or classic, the original exchange's game
  # rivals: [baseline, official]  # the built-in rivals; if you set this, official also plays your feeds
  # demo: [machine, datasets, simulations]  # the built-in streams: by default all, or none if you have feeds
  surprise_threshold: 3           # log each point whose z-score is further than this from zero

# For streams of your own, see `crawler init publisher`. To let others play here, see `crawler init exchange`.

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
