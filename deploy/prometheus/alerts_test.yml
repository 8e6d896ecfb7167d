# Beside the series that must fire, each test has some that look alike and must not.
rule_files: [alerts.yml]

tests:
  - name: a miner stops checking
    interval: 1m
    input_series:
      - {series: 'streamfim_last_check_timestamp_seconds{stream="shop", instance="a"}', values: 0+60x10 600x20}
      - {series: 'streamfim_refresh_interval_seconds{stream="shop", instance="a"}', values: 10x31}
      # The standby takes over.
      - {series: 'streamfim_last_check_timestamp_seconds{stream="spare", instance="b"}', values: 0+60x10 600x20}
      - {series: 'streamfim_last_check_timestamp_seconds{stream="spare", instance="c"}', values: 0x10 660+60x20}
      - {series: 'streamfim_refresh_interval_seconds{stream="spare", instance="b"}', values: 10x31}
      - {series: 'streamfim_refresh_interval_seconds{stream="spare", instance="c"}', values: 10x31}
      # The next check is not due yet.
      - {series: 'streamfim_last_check_timestamp_seconds{stream="hourly", instance="d"}', values: 1x31}
      - {series: 'streamfim_refresh_interval_seconds{stream="hourly", instance="d"}', values: 3600x31}
    alert_rule_test:
      - {alertname: StreamfimMinerStalled, eval_time: 16m, exp_alerts: []}
      - alertname: StreamfimMinerStalled
        eval_time: 17m
        exp_alerts: &stalled
          - exp_labels: {severity: critical, stream: shop}
            exp_annotations: {summary: No miner is keeping the rules of shop up to date.}

  - name: a stream has an ingester and no miner
    interval: 1m
    input_series:
      - {series: 'streamfim_last_check_timestamp_seconds{stream="shop", instance="a"}', values: 0x10}
      - {series: 'streamfim_refresh_interval_seconds{stream="shop", instance="a"}', values: 0x10}
    alert_rule_test:
      - {alertname: StreamfimMinerStalled, eval_time: 10m, exp_alerts: *stalled}

  - name: lag grows
    interval: 1m
    input_series:
      - {series: 'streamfim_consumer_lag{stream="shop", partition="o[0]", instance="a"}', values: 0+200x40}
      - {series: 'streamfim_consumer_lag{stream="shop", partition="o[0]", instance="b"}', values: 0+200x40}
      - {series: 'streamfim_consumer_lag{stream="shop", partition="o[1]", instance="b"}', values: 0+100x40}
      - {series: 'streamfim_consumer_lag{stream="burst", partition="o[0]"}', values: 0x4 900000-1000x35}
      - {series: 'streamfim_consumer_lag{stream="steady", partition="o[0]"}', values: 50000x40}
    alert_rule_test:
      - {alertname: StreamfimLagGrowing, eval_time: 14m, exp_alerts: []}
      - alertname: StreamfimLagGrowing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, stream: shop}
            exp_annotations: {summary: The backlog of shop grows by 300 records a minute.}

  - name: the last reader goes away
    interval: 1m
    input_series:
      - {series: 'streamfim_consumer_lag{stream="shop", partition="o[0]", instance="a"}', values: 0x4 stale}
      - {series: 'streamfim_consumer_lag{stream="moved", partition="o[0]", instance="b"}', values: 0x4 stale}
      - {series: 'streamfim_consumer_lag{stream="moved", partition="o[0]", instance="c"}', values: _x7 0x20}
    alert_rule_test:
      - {alertname: StreamfimTopicUnread, eval_time: 9m, exp_alerts: []}
      - alertname: StreamfimTopicUnread
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, stream: shop}
            exp_annotations: {summary: No worker reads Kafka for shop any more.}

  - name: events are rejected
    interval: 1m
    input_series:
      - {series: 'streamfim_events_total{stream="shop", outcome="accepted"}', values: 0+950x20}
      - {series: 'streamfim_events_total{stream="shop", outcome="rejected"}', values: 0+50x20}
      - {series: 'streamfim_events_total{stream="few", outcome="accepted"}', values: 0+500x20}
      - {series: 'streamfim_events_total{stream="few", outcome="skipped"}', values: 0+500x20}
      - {series: 'streamfim_events_total{stream="few", outcome="rejected"}', values: 0+9x20}
      - {series: 'streamfim_events_total{stream="closed", outcome="accepted"}', values: 70x20}
      - {series: 'streamfim_events_total{stream="closed", outcome="rejected"}', values: 30x20}
    alert_rule_test:
      - {alertname: StreamfimEventsRejected, eval_time: 5m, exp_alerts: []}
      - alertname: StreamfimEventsRejected
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, stream: shop}
            exp_annotations: {summary: 5% of the events of shop are rejected.}

  - name: the budget raises a threshold
    interval: 1m
    input_series:
      - {series: 'streamfim_threshold_raised{stream="shop", window="30d"}', values: 1x20}
      - {series: 'streamfim_threshold_raised{stream="shop", window="1d"}', values: 1x9 0 1x9}
    alert_rule_test:
      - {alertname: StreamfimThresholdRaised, eval_time: 14m, exp_alerts: []}
      - alertname: StreamfimThresholdRaised
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, stream: shop, window: 30d}
            exp_annotations: {summary: The 30d window of shop is mined above the threshold that was set.}

  - name: a window stays incomplete
    interval: 1m
    input_series:
      - {series: 'streamfim_incomplete{stream="shop", window="30d"}', values: 1x60}
      - {series: 'streamfim_incomplete{stream="shop", window="1d"}', values: 1x40 0x19}
    alert_rule_test:
      - {alertname: StreamfimWindowIncomplete, eval_time: 40m, exp_alerts: []}
      - alertname: StreamfimWindowIncomplete
        eval_time: 60m
        exp_alerts:
          - exp_labels: {severity: info, stream: shop, window: 30d}
            exp_annotations: {summary: The 30d window of shop lacks some of its events.}

  - name: errors go on
    interval: 1m
    input_series:
      - {series: 'streamfim_errors_total{stream="shop", kind="store"}', values: 0+20x10 200x10}
      - {series: 'streamfim_errors_total{stream="failover", kind="store"}', values: 0 9x20}
      - {series: 'streamfim_errors_total{stream="web", kind="kafka"}', values: 0+6x20}
      - {series: 'streamfim_errors_total{stream="app", kind="plugin"}', values: 0+6x20}
      - {series: 'streamfim_errors_total{stream="app", kind="publisher"}', values: 0+30x20}
    alert_rule_test:
      - {alertname: StreamfimStoreErrors, eval_time: 5m, exp_alerts: []}
      - alertname: StreamfimStoreErrors
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, stream: shop}
            exp_annotations: {summary: The store of shop keeps failing.}
      - {alertname: StreamfimStoreErrors, eval_time: 14m, exp_alerts: []}
      - {alertname: StreamfimKafkaErrors, eval_time: 5m, exp_alerts: []}
      - alertname: StreamfimKafkaErrors
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, stream: web}
            exp_annotations: {summary: Reading Kafka for web keeps failing.}
      - {alertname: StreamfimPluginErrors, eval_time: 5m, exp_alerts: []}
      - alertname: StreamfimPluginErrors
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, stream: app, kind: plugin}
            exp_annotations: {summary: A plugin of app keeps failing.}
          - exp_labels: {severity: warning, stream: app, kind: publisher}
            exp_annotations: {summary: A publisher of app keeps failing.}

  - name: a worker never gets ready
    interval: 1m
    input_series:
      - {series: 'streamfim_ready{stream="shop", instance="a"}', values: 0x15}
      - {series: 'streamfim_ready{stream="shop", instance="b"}', values: 0x10 1x4}
    alert_rule_test:
      - {alertname: StreamfimWorkerNotReady, eval_time: 10m, exp_alerts: []}
      - alertname: StreamfimWorkerNotReady
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, stream: shop, instance: a}
            exp_annotations: {summary: The worker a of shop is not ready.}

  - name: a worker keeps restarting
    interval: 1m
    input_series:
      - {series: 'up{job="streamfim", instance="looping"}', values: 0 0 0 1 0 0 0 1 0 0 0 1 0}
      - {series: 'up{job="streamfim", instance="restarted"}', values: 1x4 0 1x6}
      - {series: 'up{job="streamfim", instance="replaced"}', values: 1 0x5 stale}
      - {series: 'up{job="node", instance="other"}', values: 0x12}
    alert_rule_test:
      - {alertname: StreamfimWorkerDown, eval_time: 4m, exp_alerts: []}
      - alertname: StreamfimWorkerDown
        eval_time: 9m
        exp_alerts:
          - exp_labels: {severity: critical, job: streamfim, instance: looping}
            exp_annotations: {summary: "The worker looping is down, or keeps restarting."}

  - name: every worker is gone
    interval: 1m
    input_series:
      - {series: 'streamfim_ready{stream="shop", instance="a"}', values: 1x9 stale}
    alert_rule_test:
      - {alertname: StreamfimAbsent, eval_time: 14m, exp_alerts: []}
      - alertname: StreamfimAbsent
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: Prometheus gets metrics from no streamfim worker.}
