# Alert rules for the metrics in queries.yaml. Fit the thresholds to your queues.

groups:
  - name: jmsq
    rules:
      - alert: JmsqBacklogIsOld
        expr: >-
          jmsq_oldest_ready_age_seconds{queue!~".*\\.DLQ"} > 300
          unless jmsq_flow_held_by_limit + jmsq_flow_held_by_group > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A message in {{ $labels.queue }} has waited {{ $value | humanizeDuration }}."
          description: Its consumers are stopped or too slow, or the queue is paused.

      - alert: JmsqGroupIsStuck
        expr: jmsq_oldest_ready_age_seconds > 300 and jmsq_flow_held_by_group == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The backlog of {{ $labels.queue }} waits for the fronts of its groups."
          description: jmsq.diagnose names the message that they wait for, and the remedy.

      - alert: JmsqLimitHoldsBacklog
        expr: jmsq_oldest_ready_age_seconds > 300 and jmsq_flow_held_by_limit == 1
        for: 5m
        labels: {severity: info}
        annotations:
          summary: "A limit has held a message in {{ $labels.queue }} for {{ $value | humanizeDuration }}."
          description: More consumers will not help. jmsq.diagnose names the limit.

      - alert: JmsqDeliveryIsLate
        expr: >-
          rate(jmsq_latency_wait_seconds_total{queue!~".*\\.DLQ"}[5m])
          / rate(jmsq_latency_waits_total[5m]) > 60
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Messages wait {{ $value | humanizeDuration }} in {{ $labels.queue }}, on average."
          description: Its consumers fall behind. jmsq.diagnose says if something else is in the way.

      - alert: JmsqWorkIsSlow
        expr: >-
          rate(jmsq_latency_work_seconds_total[5m]) / rate(jmsq_latency_settled_total[5m]) > 60
        for: 10m
        labels: {severity: info}
        annotations:
          summary: "A message from {{ $labels.queue }} takes {{ $value | humanizeDuration }}, on average."
          description: Its consumers are slow, or take more messages at once than they can work on.

      - alert: JmsqScheduleFails
        expr: jmsq_schedules_failing > 0 or jmsq_schedules_overdue_seconds > 60
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A schedule in {{ $labels.datname }} fails or is overdue."
          description: SELECT * FROM jmsq.health() names it.

      - alert: JmsqDeadLetters
        expr: increase(jmsq_dead_lettered_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "Messages from {{ $labels.queue }} have become dead letters."
          description: Browse its dead-letter queue, mend the cause, and run jmsq.redrive.

      - alert: JmsqManyRedeliveries
        expr: rate(jmsq_redelivered_total[5m]) / rate(jmsq_delivered_total[5m]) > 0.2
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Over a fifth of the deliveries from {{ $labels.queue }} are retries."
          description: Its handlers fail, or their leases are too short.

      - alert: JmsqHealthError
        expr: jmsq_health_findings{severity="error"} > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "jmsq.health() reports an error in {{ $labels.datname }}."
          description: SELECT * FROM jmsq.health() gives the remedy.

      - alert: JmsqHealthWarning
        expr: jmsq_health_findings{severity="warning"} > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "jmsq.health() has warnings in {{ $labels.datname }}."
          description: SELECT * FROM jmsq.health() gives the remedies.

      - alert: JmsqMetricsAreMissing
        expr: absent(jmsq_health_findings)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No jmsq metrics arrive, so no other jmsq alert can fire.
          description: Check the exporter's log, its database, and that its role has pg_monitor.
