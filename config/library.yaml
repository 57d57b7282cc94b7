# Learners, confidence, post-processors and a plugin. The lines that need an extra are commented out.
# Try it on a file of many series: crawler backtest PANEL.csv --config config/library.yaml
# The streams that one entry matches are a group: they can learn from one another.

strategies:
  # Short series, such as monthly sales: one model learns from all of them.
  - match: "account_*"
    use:
      - neighbours
      - mean
      # - forest                    # needs the extra `forest`
      # - lstm                      # needs the extra `lstm`
    ensemble: mean                  # or learned (the default), geometric, donate
    confidence:
      score: width                  # `crawler backtest --confidence` compares them all
      sit_out: 0.2                  # do not play the least certain fifth

  # Streams that move together: each is forecast from its own past and its siblings'.
  - match: "three_body_*"
    use:
      - var
      - arima
      # - strategy: boosted         # needs the extra `boosted`
      #   options: {siblings: 2}

  # Weekly targets, four weeks ahead (--delays 2419200), where lag 5 is the newest that is known.
  - match: "target_*"
    use:
      - strategy: neighbours
        options: {lags: 5-20, refit_every: 26}
    ensemble: donate                # the last five fits, weighted 1/16, 1/16, 1/8, 1/4, 1/2
    post:                           # in this order
      - standardize
      - step: neutralize
        options: {features: [momentum, volatility], proportion: 0.5}
      - step: penalize
        options: {features: [lag_5, lag_6], max_exposure: 0.3}

  # Your own strategy, by its path from this file. It runs in a worker that can be killed.
  - match: "trend_*"
    use:
      - kde
      - strategy: plugins/drift.py
        options: {window: 10}
        limits: {seconds: 2, megabytes: 512}
