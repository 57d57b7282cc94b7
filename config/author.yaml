# Tries out a strategy of your own, which is in plugins/drift.py.
#   crawler check author.yaml                     tests it on awkward series
#   crawler backtest DATA --config author.yaml    scores it on your files; add --against default for a verdict
#   crawler run --config author.yaml              runs the same code live

strategies:
  - match: "*"                    # patterns for the streams that get these strategies
    use:
      - kde                       # to see what yours adds to kde, backtest --against a copy with kde alone
      - strategy: plugins/drift.py
        options: {window: 10}

state_dir: ~/.local/state/forecast-author
