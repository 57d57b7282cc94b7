# Hosts an exchange: crawler exchange --config exchange.yaml
# Its address shows the leaderboard in a browser.
# The values shown are the defaults. SIGHUP rereads `admit`, `public_reads` and the limits.

state_dir: ~/.local/state/forecast-exchange

server:
  host: 127.0.0.1                 # any other address needs `admit`
  port: 8470
  # admit:                        # the codes that `crawler key` shows; no other key is let in
  #   - {code: "CODE", name: Team Red}            # may play; a code alone does the same
  #   - {code: "CODE", roles: [publisher]}        # may publish; [player, publisher] does both
  #   - {code: "CODE", roles: []}                 # may only read, for example to show the leaderboard
  public_reads: false             # with `admit`: true shows the streams to anyone, as the official client needs
  # tls_certificate: fullchain.pem
  # tls_key: privkey.pem
  requests_per_second: 5000       # from one address
  submissions_per_key: 1000000    # live or waiting; each takes about 2 kB

exchange:
  rules: nearest                  # or classic
  delays: [70, 310, 910, 3555]
  credit: 10000000                # how far below zero any key may go
  # rivals: [baseline, official]  # the built-in rivals; if you set this, official also plays your feeds
  # In a contest, set both of these:
  # demo: []                      # no built-in streams, since players can look up their values
  # z_streams: false              # no z-streams, since players can steer them
  most_streams: 100000
