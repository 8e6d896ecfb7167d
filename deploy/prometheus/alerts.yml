# docs/monitoring.md says what to do about each. `promtool test rules alerts_test.yml` tests them.
groups:
  - name: streamfim
    rules:
      # During a rebalance two workers can report one partition.
      - record: stream:streamfim_consumer_lag:sum
        expr: sum by (stream) (max by (stream, partition) (streamfim_consumer_lag))

      # A quiet stream publishes nothing, so this watches the check and not the snapshot.
      # A worker that has never mined reports 0, so a stream without a miner is caught too.
      - alert: StreamfimMinerStalled
        expr: |
          time() - max by (stream) (streamfim_last_check_timestamp_seconds)
            > 3 * max by (stream) (streamfim_refresh_interval_seconds) + 60
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No miner is keeping the rules of {{ $labels.stream }} up to date.

      # `for` is longer than the range, so that one burst which is being worked off does not count.
      - alert: StreamfimLagGrowing
        expr: deriv(stream:streamfim_consumer_lag:sum[10m]) * 60 > 100
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The backlog of {{ $labels.stream }} grows by {{ $value | printf "%.0f" }} records a minute.

      # Only a partition's reader reports its lag, so without a reader the alert above is blind.
      - alert: StreamfimTopicUnread
        expr: last_over_time(stream:streamfim_consumer_lag:sum[1d]) unless stream:streamfim_consumer_lag:sum
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No worker reads Kafka for {{ $labels.stream }} any more.

      - alert: StreamfimEventsRejected
        expr: |
          sum by (stream) (rate(streamfim_events_total{outcome="rejected"}[15m]))
            / sum by (stream) (rate(streamfim_events_total[15m])) > 0.01
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the events of {{ $labels.stream }} are rejected."

      - alert: StreamfimThresholdRaised
        expr: max by (stream, window) (streamfim_threshold_raised) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.window }} window of {{ $labels.stream }} is mined above the threshold that was set.

      - alert: StreamfimWindowIncomplete
        expr: max by (stream, window) (streamfim_incomplete) == 1
        for: 1h
        labels: {severity: info}
        annotations:
          summary: The {{ $labels.window }} window of {{ $labels.stream }} lacks some of its events.

      # A fail-over causes a few errors and is over before `for` is.
      - alert: StreamfimStoreErrors
        expr: sum by (stream) (rate(streamfim_errors_total{kind="store"}[3m])) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The store of {{ $labels.stream }} keeps failing.

      - alert: StreamfimKafkaErrors
        expr: sum by (stream) (rate(streamfim_errors_total{kind="kafka"}[3m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Reading Kafka for {{ $labels.stream }} keeps failing.

      - alert: StreamfimPluginErrors
        expr: sum by (stream, kind) (rate(streamfim_errors_total{kind=~"plugin|publisher"}[3m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A {{ $labels.kind }} of {{ $labels.stream }} keeps failing.

      - alert: StreamfimWorkerNotReady
        expr: streamfim_ready == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The worker {{ $labels.instance }} of {{ $labels.stream }} is not ready.

      # An average, since a worker that exits at every start still answers a scrape now and then.
      - alert: StreamfimWorkerDown
        expr: avg_over_time(up{job=~".*streamfim.*"}[5m]) < 0.5 and up
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The worker {{ $labels.instance }} is down, or keeps restarting.

      - alert: StreamfimAbsent
        expr: absent(streamfim_ready)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Prometheus gets metrics from no streamfim worker.
