# Prometheus alert rules for one installation. docs/monitoring.md says what to do about each.
groups:
  - name: headrace
    rules:
      - alert: HeadraceNoScheduler
        expr: absent(headrace_connected{service="scheduler"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No scheduler answers, so nothing runs.
      - alert: HeadraceNoIntake
        expr: absent(headrace_connected{service="intake"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No intake answers, so senders are turned away.
      - alert: HeadraceDatabaseUnreachable
        expr: min by (service) (headrace_connected{to="database"}) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.service }} cannot reach PostgreSQL."
      - alert: HeadraceNatsUnreachable
        expr: min by (service) (headrace_connected{to="nats"}) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.service }} cannot reach NATS, so work goes on more slowly."
      - alert: HeadraceNoWorkerOffersStep
        expr: max by (deployment, step) (headrace_backlog_unoffered) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Work waits for {{ $labels.step }} of {{ $labels.deployment }}, which no worker offers."
      - alert: HeadraceBacklogOld
        expr: max by (deployment) (headrace_backlog_age_seconds) > 300
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Work of {{ $labels.deployment }} has waited {{ $value | humanizeDuration }} for a worker."
      - alert: HeadracePoolBacklogOld
        expr: max by (pool) (headrace_pool_backlog_age_seconds) > 300
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A task in {{ $labels.pool }} has waited {{ $value | humanizeDuration }} for a worker."
      - alert: HeadraceTimersOverdue
        expr: max(headrace_timer_overdue_seconds) > 30
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Timers are {{ $value | humanizeDuration }} behind."
      - alert: HeadraceHeldForLong
        expr: max by (deployment) (headrace_held_age_seconds) > 86400
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.deployment }} holds executions that are more than a day old."
      - alert: HeadraceExecutionsFailed
        # A counter's series begins with its first count, which increase() does not see.
        expr: |
          sum by (deployment) (
            (
              headrace_endings_total{status="FAILED", reason!="FORCED"}
              unless last_over_time(headrace_endings_total[1h] offset 15m)
            )
            or increase(headrace_endings_total{status="FAILED", reason!="FORCED"}[15m])
          ) > 0
        labels: {severity: warning}
        annotations:
          summary: "Executions of {{ $labels.deployment }} have failed."
      - alert: HeadraceStepTimeout
        expr: |
          sum by (deployment, step) (
            (
              headrace_step_timeout_alerts_total
              unless last_over_time(headrace_step_timeout_alerts_total[1h] offset 15m)
            )
            or increase(headrace_step_timeout_alerts_total[15m])
          ) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.step }} of {{ $labels.deployment }} passed a timeout."
      - alert: HeadraceLeasesLost
        expr: sum by (deployment) (rate(headrace_leases_lost_total[10m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Workers of {{ $labels.deployment }} keep dying or falling silent."
      - alert: HeadraceDeliveriesRefused
        # Scanners post to names that are no source's, and that is no news.
        expr: sum by (source, cause) (rate(headrace_refusals_total{source!="(unknown)"}[10m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.source }} keeps refusing deliveries: {{ $labels.cause }}."
      - alert: HeadraceCommitsSlow
        expr: histogram_quantile(0.9, sum by (service, le) (rate(headrace_commit_seconds_bucket[5m]))) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "A tenth of the commits of {{ $labels.service }} take more than a second."
      - alert: HeadraceExecutionsSetAside
        # They come back for a moment at each try.
        expr: max(max_over_time(headrace_executions_set_aside[5m])) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: A scheduler cannot read or decide some executions.
      - alert: HeadraceRetentionBehind
        expr: max by (kind) (headrace_retention_lag_seconds) > 21600
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "Collecting {{ $labels.kind }} is {{ $value | humanizeDuration }} behind."
      - alert: HeadraceNoRetention
        expr: absent(headrace_connected{service="retention"})
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: No retention service answers, so the database only grows.
