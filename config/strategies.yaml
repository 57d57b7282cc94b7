# Chooses strategies by the stream's name. The first entry that matches decides,
# and a stream that matches none gets the default ensemble.
# `crawler strategies` lists what is installed, with the options.

strategies:
  # Games of chance have no memory, so only the distribution of past values matters.
  - match: [die, coin]
    use:
      - strategy: kde
        options: {of: levels, half_life: 300}

  # The same strategy can be used twice, under different labels.
  - match: "three_body_*"
    use:
      - kde
      - strategy: ar
        weight: 3                 # three times the usual weight until there is evidence
      - strategy: ar
        label: ar_5_to_20
        options: {lags: 5-20}

  # For targets between 0 and 1: 1 - mean(y[t-5], y[t-6], y[t-7]).
  - match: "target_*"
    use:
      - strategy: lag_reversal
        options: {lags: [5, 6, 7], centre: 0.5}
