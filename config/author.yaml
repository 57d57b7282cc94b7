# Tries out a strategy of your own, which is in plugins/drift.py.
#   crawler check author.yaml                  tests it on awkward series
#   crawler backtest DATA --config author.yaml scores it on CSV files; --against default says whether it is better
#   crawler run --config author.yaml           plays the same code live

strategies:
  - match: "*"                    # patterns for the streams that get these strategies
    use:
      - kde                       # to learn what yours adds to it, backtest --against a copy of this file without yours
      - strategy: plugins/drift.py
        options: {window: 10}

state_dir: ~/.local/state/forecast-author
