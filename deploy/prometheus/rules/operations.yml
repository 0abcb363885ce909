groups:
  - name: forecase-operations
    rules:
      # A stopped container leaves DNS, so its `up` disappears and never turns 0.
      - alert: ForecaseNoWorker
        expr: absent(up{job="forecase"} == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No worker answers, so no case is being watched.

      - alert: ForecaseWorkerUnreachable
        expr: up{job="forecase"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The worker at {{ $labels.instance }} does not answer.

      - alert: ForecaseServerAway
        expr: min by (process, server) (forecase_server_up) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Workers cannot reach {{ $labels.server }}. They go on when it is back.

      - alert: ForecaseWorkerStuck
        expr: |
          max by (process, instance) (forecase_healthy) == 0
          unless on (process, instance) forecase_server_up == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The worker at {{ $labels.instance }} makes no progress. Its /healthz says why.

      # A backlog that shrinks needs nobody.
      - alert: ForecaseFallingBehind
        expr: |
          sum by (process) (forecase_lag_events) > 1000
          and sum by (process) (deriv(forecase_lag_events[10m])) >= 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: '{{ $value | humanize }} events are waiting, and the backlog is not shrinking.'

      # The second half spares --clock events, whose time is never the wall's.
      - alert: ForecaseSilenceChecksBehind
        expr: |
          time() - max by (process) (forecase_clock_timestamp_seconds) > 600
          and min_over_time(
            (time() - max by (process) (forecase_clock_timestamp_seconds))[1d:1m]
          ) < 120
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Passed deadlines are noticed {{ $value | humanizeDuration }} late.

      # A worker often finds the loss before its first scrape, and increase() would miss that.
      - alert: ForecaseEventsLost
        expr: |
          sum by (process) (
            (forecase_lost_events_total unless forecase_lost_events_total offset 1h)
            or increase(forecase_lost_events_total[1h])
          ) > 0
        labels: {severity: critical}
        annotations:
          summary: Kafka deleted events before they were read. Lengthen the topic's retention.

      - alert: ForecaseMessagesRejected
        expr: |
          sum by (process) (rate(forecase_rejections_total[15m]))
          > 0.01 * sum by (process) (rate(forecase_events_total[15m]))
        labels: {severity: warning}
        annotations:
          summary: Over 1% of messages are unusable. `forecase tail --rejected` says why.

      # Three days, so that a weekend does not count.
      - alert: ForecaseNoEvents
        expr: |
          sum by (process) (increase(forecase_events_total[3d])) == 0
          and on (process) forecase_events_total offset 3d
          and on (process) forecase_events_total
        labels: {severity: warning}
        annotations:
          summary: No event has come for three days. Check the producers.

      - alert: ForecaseExportLate
        expr: max by (process) (forecase_export_overdue) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No new export was synced in time, so its cases raise no alerts.

      - alert: ForecaseModelFailing
        expr: sum by (process) (increase(forecase_baseline_predictions_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: The model fails on some events, and the lookup table answers for it.

      - alert: ForecaseModelRefused
        expr: max by (process) (forecase_model_refused) == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: The current model version cannot be loaded, so an older one is serving.

      - alert: ForecaseRulesDiffer
        expr: max by (process) (forecase_rules_differ) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The workers have different rules. Start them all with the same settings.

      - alert: ForecaseCasesNeedSeeding
        expr: sum by (process) (forecase_cases_needing_seeding) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $value }} open cases lack what a changed rule needs, and raise no alerts for it.
            Run forecase seed.
