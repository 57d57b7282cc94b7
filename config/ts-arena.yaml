# Enters every round of TS-Arena: crawler run --config ts-arena.yaml

ts_arena:
  url: http://127.0.0.1:8457      # the API portal that the organisers name; beyond loopback, https://
  token: {file: ts-arena.key}     # the API key; or {env: VARIABLE}, or {credential: NAME} under systemd
  model: my-team/forecast-crawler # your name on the leaderboard; a new one is registered
  # poll_seconds: 30

state_dir: ~/.local/state/forecast-arena

# The patterns below match the series' names. Without `bounds`, a series that has never been negative is not
# forecast below zero.
# bounds: {"*price*": [null, null]}
# strategies:
#   - match: "*consumption*"
#     use: [neural, holt_winters]
