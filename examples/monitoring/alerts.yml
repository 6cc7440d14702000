# sqlsync judges its own health, so these rules only say how long each alarm may last.
# docs/operations.md has an entry for each value of the label "alarm".
groups:
  - name: sqlsync
    rules:
      - alert: SqlsyncGivenUp
        expr: max by (job, group, listener, alarm) (sqlsync_alarm{alarm=~"source_failed|listener_failed"})
        labels: {severity: critical}
        annotations: &alarm
          summary: "{{ $labels.alarm }} in {{ or $labels.group $labels.job }}{{ with $labels.listener }}/{{ . }}{{ end }}"
          description: "sqlsync status gives the cause and the remedy. See docs/operations.md#{{ $labels.alarm }}"

      # Looking back a minute also catches what comes and goes, such as a queue at its limit.
      - alert: SqlsyncNotDelivering
        expr: >
          max by (job, group, listener, alarm) (max_over_time(
            sqlsync_alarm{alarm=~"no_groups|no_active_node|source_down|source_silent|queue_paused|listener_holding"}[1m]))
        for: 3m
        labels: {severity: critical}
        annotations: *alarm

      - alert: SqlsyncNeedsAttention
        expr: >
          max by (job, group, listener, alarm) (
            sqlsync_alarm{alarm=~"reload_failed|source_log_large|backlog_given_up|queue_filling|disk_low|copy_stalled|dead_letters"})
        for: 2m
        labels: {severity: warning}
        annotations: *alarm

      # These are usual during a deployment or a burst of writes.
      - alert: SqlsyncDegraded
        expr: >
          max by (job, group, listener, alarm) (
            sqlsync_alarm{alarm=~"config_mismatch|peer_missing|group_not_configured|not_redundant|member_trouble"} or
            sqlsync_alarm{alarm=~"source_starting|capture_behind|listener_stopped|listener_not_configured|listener_behind"})
        for: 10m
        labels: {severity: warning}
        annotations: *alarm

      - alert: SqlsyncTargetDiffered
        expr: max by (job, group, listener) (increase(sqlsync_listener_conflicts_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "something else writes to the target of {{ $labels.group }}/{{ $labels.listener }}"
          description: "The log names the rows. Compare both sides with sqlsync verify."

      # A process that is gone raises no alarm.
      - alert: SqlsyncNodeDown
        expr: up{job=~"sqlsync.*"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer"

      - alert: SqlsyncNotScraped
        expr: absent(sqlsync_health)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "no sqlsync node is being scraped"
