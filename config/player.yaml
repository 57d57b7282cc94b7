# Plays on someone else's exchange: crawler run --config player.yaml

exchange:
  url: http://127.0.0.1:8470      # beyond loopback, https://
  # allow_plain_http: true        # send the key unencrypted, on a network that you trust
  # requests_per_second: 20       # by default what the host allows, or else 20
  # timeout: 10                   # seconds for one request
  # rules: classic                # used only if the host does not state its rules

# A state folder holds the ledger of one key on one exchange.
state_dir: ~/.local/state/forecast-player
# key_file: strong.key            # from `crawler key --difficulty 11 --out strong.key`

streams:
  exclude: []                     # ["z1~*", "z2~*", "z3~*"] leaves the z-streams alone
