rule_files: [../rules/operations.yml]
evaluation_interval: 1m

tests:
  - name: one worker stops answering, and then both leave DNS
    interval: 1m
    input_series:
      - {series: 'up{job="forecase", instance="a"}', values: 1x19 stale}
      - {series: 'up{job="forecase", instance="b"}', values: 1x4 0x14 stale}
    alert_rule_test:
      - {eval_time: 9m, alertname: ForecaseWorkerUnreachable}
      - eval_time: 10m
        alertname: ForecaseWorkerUnreachable
        exp_alerts:
          - exp_labels: {severity: warning, job: forecase, instance: b}
            exp_annotations: {summary: The worker at b does not answer.}
      - {eval_time: 24m, alertname: ForecaseNoWorker}
      - eval_time: 25m
        alertname: ForecaseNoWorker
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "No worker answers, so no case is being watched."}

  - name: a worker that waits for a server is not called stuck
    interval: 1m
    input_series:
      - {series: 'forecase_healthy{process="p", instance="a"}', values: 0x20}
      - {series: 'forecase_server_up{process="p", instance="a", server="redis"}', values: 0x9 1x10}
    alert_rule_test:
      - {eval_time: 9m, alertname: ForecaseWorkerStuck}
      - eval_time: 9m
        alertname: ForecaseServerAway
        exp_alerts:
          - exp_labels: {severity: critical, process: p, server: redis}
            exp_annotations: {summary: Workers cannot reach redis. They go on when it is back.}
      - {eval_time: 15m, alertname: ForecaseServerAway}
      - eval_time: 15m
        alertname: ForecaseWorkerStuck
        exp_alerts:
          - exp_labels: {severity: critical, process: p, instance: a}
            exp_annotations: {summary: The worker at a makes no progress. Its /healthz says why.}

  - name: a backlog counts over all workers, and only if it is not shrinking
    interval: 1m
    input_series:
      - {series: 'forecase_lag_events{process="growing", instance="a"}', values: 600+10x20}
      - {series: 'forecase_lag_events{process="growing", instance="b"}', values: 600+10x20}
      - {series: 'forecase_lag_events{process="shrinking", instance="c"}', values: 9000-100x20}
    alert_rule_test:
      - eval_time: 20m
        alertname: ForecaseFallingBehind
        exp_alerts:
          - exp_labels: {severity: warning, process: growing}
            exp_annotations:
              summary: 1.6k events are waiting, and the backlog is not shrinking.

  - name: a wall clock that stops is noticed, and an old log's clock is left alone
    interval: 1m
    input_series:
      - {series: 'forecase_clock_timestamp_seconds{process="stopped"}', values: 0+60x10 600x20}
      - {series: 'forecase_clock_timestamp_seconds{process="running"}', values: 0+60x30}
      - {series: 'forecase_clock_timestamp_seconds{process="replayed"}', values: -90000+60x30}
    alert_rule_test:
      - eval_time: 30m
        alertname: ForecaseSilenceChecksBehind
        exp_alerts:
          - exp_labels: {severity: warning, process: stopped}
            exp_annotations: {summary: Passed deadlines are noticed 20m 0s late.}

  - name: a loss is told for an hour, even if it came before the first scrape
    interval: 1m
    input_series:
      - {series: 'forecase_lost_events_total{process="early"}', values: 7x130}
      - {series: 'forecase_lost_events_total{process="late"}', values: 0x99 7x30}
    alert_rule_test:
      - eval_time: 5m
        alertname: ForecaseEventsLost
        exp_alerts:
          - exp_labels: {severity: critical, process: early}
            exp_annotations: &lost
              summary: Kafka deleted events before they were read. Lengthen the topic's retention.
      - eval_time: 110m
        alertname: ForecaseEventsLost
        exp_alerts:
          - {exp_labels: {severity: critical, process: late}, exp_annotations: *lost}

  - name: rejections count by their share, also when nothing is accepted
    interval: 1m
    input_series:
      - {series: 'forecase_events_total{process="few"}', values: 0+1000x20}
      - {series: 'forecase_rejections_total{process="few"}', values: 0+5x20}
      - {series: 'forecase_events_total{process="all"}', values: 0x20}
      - {series: 'forecase_rejections_total{process="all"}', values: 0+5x20}
    alert_rule_test:
      - eval_time: 20m
        alertname: ForecaseMessagesRejected
        exp_alerts:
          - exp_labels: {severity: warning, process: all}
            exp_annotations:
              summary: Over 1% of messages are unusable. `forecase tail --rejected` says why.

  - name: a model that fails or cannot be loaded
    interval: 1m
    input_series:
      - {series: 'forecase_baseline_predictions_total{process="p"}', values: 0x9 1x10}
      - {series: 'forecase_model_refused{process="p"}', values: 0x9 1x10}
    alert_rule_test:
      - {eval_time: 9m, alertname: ForecaseModelFailing}
      - {eval_time: 11m, alertname: ForecaseModelRefused}
      - eval_time: 12m
        alertname: ForecaseModelFailing
        exp_alerts:
          - exp_labels: {severity: warning, process: p}
            exp_annotations:
              summary: The model fails on some events, and the lookup table answers for it.
      - eval_time: 12m
        alertname: ForecaseModelRefused
        exp_alerts:
          - exp_labels: {severity: warning, process: p}
            exp_annotations:
              summary: The current model version cannot be loaded, so an older one is serving.

  - name: rules that differ, or that open cases cannot follow
    interval: 1m
    input_series:
      - {series: 'forecase_rules_differ{process="p"}', values: 0x9 1x10}
      - {series: 'forecase_cases_needing_seeding{process="p"}', values: 0x9 7x10}
    alert_rule_test:
      - {eval_time: 12m, alertname: ForecaseRulesDiffer}
      - {eval_time: 9m, alertname: ForecaseCasesNeedSeeding}
      - eval_time: 16m
        alertname: ForecaseRulesDiffer
        exp_alerts:
          - exp_labels: {severity: warning, process: p}
            exp_annotations:
              summary: The workers have different rules. Start them all with the same settings.
      - eval_time: 16m
        alertname: ForecaseCasesNeedSeeding
        exp_alerts:
          - exp_labels: {severity: warning, process: p}
            exp_annotations:
              summary: >-
                7 open cases lack what a changed rule needs, and raise no alerts for it.
                Run forecase seed.

  - name: an export that fails to come
    interval: 1m
    input_series:
      - {series: 'forecase_export_overdue{process="p"}', values: 0x9 1x10}
    alert_rule_test:
      - {eval_time: 9m, alertname: ForecaseExportLate}
      - eval_time: 13m
        alertname: ForecaseExportLate
        exp_alerts:
          - exp_labels: {severity: critical, process: p}
            exp_annotations:
              summary: No new export was synced in time, so its cases raise no alerts.
