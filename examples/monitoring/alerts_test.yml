# promtool test rules alerts_test.yml
rule_files: [alerts.yml]
evaluation_interval: 30s

tests:
  - name: two members that report one hold raise one alert, in time
    interval: 30s
    input_series:
      - series: sqlsync_alarm{job="sqlsync", instance="a", group="shop", listener="replica", alarm="listener_holding", severity="failing"}
        values: 1x20
      - series: sqlsync_alarm{job="sqlsync", instance="b", group="shop", listener="replica", alarm="listener_holding", severity="failing"}
        values: 1x20
    alert_rule_test:
      - {eval_time: 2m, alertname: SqlsyncNotDelivering}
      - eval_time: 3m
        alertname: SqlsyncNotDelivering
        exp_alerts:
          - exp_labels: {job: sqlsync, group: shop, listener: replica, alarm: listener_holding, severity: critical}
            exp_annotations:
              summary: listener_holding in shop/replica
              description: sqlsync status gives the cause and the remedy. See docs/operations.md#listener_holding

  - name: a takeover raises nothing, but a queue that keeps pausing does
    interval: 15s
    input_series:
      - series: sqlsync_alarm{job="sqlsync", group="shop", alarm="no_active_node"}
        values: 1 stale
      - series: sqlsync_alarm{job="sqlsync", group="shop", alarm="queue_paused"}
        values: 1 stale 1 stale 1 stale 1 stale 1 stale 1 stale 1 stale
    alert_rule_test:
      - eval_time: 3m
        alertname: SqlsyncNotDelivering
        exp_alerts:
          - exp_labels: {job: sqlsync, group: shop, alarm: queue_paused, severity: critical}
            exp_annotations:
              summary: queue_paused in shop
              description: sqlsync status gives the cause and the remedy. See docs/operations.md#queue_paused

  - name: each kind of alarm waits its own time
    interval: 1m
    input_series:
      - series: sqlsync_alarm{job="sqlsync", group="shop", alarm="source_failed"}
        values: 1x10
      - series: sqlsync_alarm{job="sqlsync", alarm="reload_failed"}
        values: 1x10
      - series: sqlsync_alarm{job="sqlsync", group="shop", alarm="capture_behind"}
        values: 1x10
    alert_rule_test:
      - eval_time: 0m
        alertname: SqlsyncGivenUp
        exp_alerts:
          - exp_labels: {job: sqlsync, group: shop, alarm: source_failed, severity: critical}
            exp_annotations:
              summary: source_failed in shop
              description: sqlsync status gives the cause and the remedy. See docs/operations.md#source_failed
      - {eval_time: 1m, alertname: SqlsyncNeedsAttention}
      - eval_time: 2m
        alertname: SqlsyncNeedsAttention
        exp_alerts:
          - exp_labels: {job: sqlsync, alarm: reload_failed, severity: warning}
            exp_annotations:
              summary: reload_failed in sqlsync
              description: sqlsync status gives the cause and the remedy. See docs/operations.md#reload_failed
      - {eval_time: 9m, alertname: SqlsyncDegraded}
      - eval_time: 10m
        alertname: SqlsyncDegraded
        exp_alerts:
          - exp_labels: {job: sqlsync, group: shop, alarm: capture_behind, severity: warning}
            exp_annotations:
              summary: capture_behind in shop
              description: sqlsync status gives the cause and the remedy. See docs/operations.md#capture_behind

  - name: new conflicts raise an alert, and old ones or a restart do not
    interval: 1m
    input_series:
      - series: sqlsync_listener_conflicts_total{job="sqlsync", group="shop", listener="replica"}
        values: 7 7 7 0 0 0 1 1
    alert_rule_test:
      - {eval_time: 5m, alertname: SqlsyncTargetDiffered}
      - eval_time: 7m
        alertname: SqlsyncTargetDiffered
        exp_alerts:
          - exp_labels: {job: sqlsync, group: shop, listener: replica, severity: warning}
            exp_annotations:
              summary: something else writes to the target of shop/replica
              description: The log names the rows. Compare both sides with sqlsync verify.

  - name: silence is not health
    interval: 1m
    input_series:
      - series: up{job="sqlsync", instance="a"}
        values: 1 0x10
      - series: sqlsync_health{job="sqlsync", instance="a"}
        values: 0 stale
    alert_rule_test:
      - {eval_time: 2m, alertname: SqlsyncNodeDown}
      - eval_time: 3m
        alertname: SqlsyncNodeDown
        exp_alerts:
          - exp_labels: {job: sqlsync, instance: a, severity: critical}
            exp_annotations: {summary: a does not answer}
      - {eval_time: 5m, alertname: SqlsyncNotScraped}
      - eval_time: 6m
        alertname: SqlsyncNotScraped
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: no sqlsync node is being scraped}
