# Example rules for Prometheus. They expect a job called forecast-crawler that scrapes monitoring.port.
groups:
  - name: forecast-crawler
    rules:
      - alert: CrawlerDown
        expr: up{job="forecast-crawler"} == 0 or (crawler_healthy == 0 and crawler_silent_feeds == 0 and crawler_late_streams == 0)
        for: 5m
        annotations:
          summary: The crawler is down or stuck, so its forecasts, alerts and submissions are stale.
      - alert: CrawlerFeedSilent
        expr: crawler_silent_feeds > 0
        for: 5m
        annotations:
          summary: A feed gives no values, so its forecast is stale. `crawler status` names it.
      - alert: CrawlerFallingBehind
        expr: rate(crawler_late_turns_total[10m]) > 0.05 * rate(crawler_turns_total[10m]) or crawler_late_streams > 0
        for: 15m
        annotations:
          summary: Streams are waiting too long for their turns. Follow fewer streams, or add shards.
      - alert: CrawlerLosing
        expr: delta(crawler_skill[6h]) < 0
        for: 1h
        annotations:
          summary: It has lost credits over six hours. `crawler status` shows where.
      - alert: CrawlerNearBankruptcy
        expr: crawler_balance < 0.7 * crawler_bankruptcy
        annotations:
          summary: Over 70% of the key's credit is gone.
      - alert: CrawlerFaults
        expr: rate(crawler_faults_total[10m]) > 0.1
        for: 15m
        annotations:
          summary: Faults keep coming. `crawler status` lists them.
      - alert: CrawlerSeriesLimited
        expr: crawler_feed_series_over_limit > 0
        for: 15m
        annotations:
          summary: "{{ $value }} series of the feed {{ $labels.feed }} are not watched. Raise its max_series."

  # These pass on the crawler's own alerts, so they need no `for`.
  # Remove this group if `watch.notify` names the same Alertmanager.
  - name: streams
    rules:
      - alert: Anomaly
        expr: crawler_alert{kind!~"silent|limit"}
        annotations:
          summary: >-
            {{ $labels.stream }} is {{ $labels.kind }}
            {{- range printf "crawler_value{stream=%q}" $labels.stream | query }}, at {{ printf "%.4g" .Value }}{{ end }}
            {{- range printf "crawler_expected{stream=%q, quantile='0.5'}" $labels.stream | query }};
            expected {{ printf "%.4g" .Value }}{{ end }}
      - alert: Silence
        expr: crawler_alert{kind="silent"}
        annotations:
          summary: "{{ $labels.stream }} has had no value for unusually long"
      - alert: LimitNear
        expr: crawler_alert{kind="limit"}
        annotations:
          summary: >-
            {{ $labels.stream }}
            {{- range printf "crawler_value{stream=%q}" $labels.stream | query }} is {{ printf "%.4g" .Value }}, and{{ end }}
            is or will soon be {{ $labels.side }} its limit
            {{- range printf "crawler_limit{stream=%q, side=%q}" $labels.stream $labels.side | query }}
            of {{ printf "%.4g" .Value }}{{ end }}
