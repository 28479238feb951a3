# Cases for `promtool test rules`; test_prometheus.py runs them.
rule_files:
  - ../../../docs/examples/prometheus/alerts.yaml

tests:
  - name: a healthy queue raises nothing
    interval: 1m
    input_series:
      - {series: 'jmsq_oldest_ready_age_seconds{queue="q"}', values: 2x30}
      - {series: 'jmsq_oldest_ready_age_seconds{queue="old.DLQ"}', values: 9000x30}
      - {series: 'jmsq_delivered_total{queue="q"}', values: 0+100x30}
      - {series: 'jmsq_redelivered_total{queue="q"}', values: 0+1x30}
      - {series: 'jmsq_dead_lettered_total{queue="q"}', values: 5x30}
      - {series: 'jmsq_latency_wait_seconds_total{queue="q"}', values: 0+500x30}
      - {series: 'jmsq_latency_waits_total{queue="q"}', values: 0+100x30}
      - {series: 'jmsq_latency_work_seconds_total{queue="q"}', values: 0+500x30}
      - {series: 'jmsq_latency_settled_total{queue="q"}', values: 0+100x30}
      - {series: 'jmsq_health_findings{severity="error"}', values: 0x30}
      - {series: 'jmsq_health_findings{severity="warning"}', values: 0x30}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 30m, exp_samples: []}

  - name: each fault raises its alert
    interval: 1m
    input_series:
      - {series: 'jmsq_oldest_ready_age_seconds{queue="q"}', values: 0+60x30}
      - {series: 'jmsq_delivered_total{queue="q"}', values: 0+100x30}
      - {series: 'jmsq_redelivered_total{queue="q"}', values: 0+50x30}
      - {series: 'jmsq_dead_lettered_total{queue="q"}', values: 0+1x30}
      - {series: 'jmsq_health_findings{severity="error"}', values: 1x30}
      - {series: 'jmsq_health_findings{severity="warning"}', values: 1x30}
      - {series: jmsq_schedules_failing, values: 1x30}
      - {series: 'jmsq_latency_wait_seconds_total{queue="q"}', values: 0+9000x30}
      - {series: 'jmsq_latency_waits_total{queue="q"}', values: 0+100x30}
      - {series: 'jmsq_latency_work_seconds_total{queue="q"}', values: 0+9000x30}
      - {series: 'jmsq_latency_settled_total{queue="q"}', values: 0+100x30}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="JmsqBacklogIsOld"}', value: 1}
          - {labels: '{alertname="JmsqDeadLetters"}', value: 1}
          - {labels: '{alertname="JmsqDeliveryIsLate"}', value: 1}
          - {labels: '{alertname="JmsqWorkIsSlow"}', value: 1}
          - {labels: '{alertname="JmsqScheduleFails"}', value: 1}
          - {labels: '{alertname="JmsqManyRedeliveries"}', value: 1}
          - {labels: '{alertname="JmsqHealthError"}', value: 1}
          - {labels: '{alertname="JmsqHealthWarning"}', value: 1}

  - name: a backlog that is held back is not blamed on its consumers
    interval: 1m
    input_series:
      - {series: 'jmsq_oldest_ready_age_seconds{queue="limited"}', values: 0+60x30}
      - {series: 'jmsq_flow_held_by_limit{queue="limited"}', values: 1x30}
      - {series: 'jmsq_flow_held_by_group{queue="limited"}', values: 0x30}
      - {series: 'jmsq_oldest_ready_age_seconds{queue="grouped"}', values: 0+60x30}
      - {series: 'jmsq_flow_held_by_limit{queue="grouped"}', values: 0x30}
      - {series: 'jmsq_flow_held_by_group{queue="grouped"}', values: 1x30}
      - {series: 'jmsq_health_findings{severity="error"}', values: 0x30}
    promql_expr_test:
      - expr: count by (alertname, queue) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="JmsqLimitHoldsBacklog", queue="limited"}', value: 1}
          - {labels: '{alertname="JmsqGroupIsStuck", queue="grouped"}', value: 1}

  - name: silence raises an alert
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="JmsqMetricsAreMissing"}', value: 1}
