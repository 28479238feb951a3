# jmsq's metrics, for postgres_exporter's --extend.query-path. See docs/monitoring.md.

jmsq:
  query: |
    SELECT current_database() AS datname, name AS queue,
           ready, delayed, in_flight, waiting_consumers,
           coalesce(extract(epoch FROM oldest_ready_age), 0)::float8 AS oldest_ready_age_seconds,
           sent AS sent_total, delivered AS delivered_total, acknowledged AS acknowledged_total,
           redelivered AS redelivered_total, expired AS expired_total,
           dead_lettered AS dead_lettered_total, unrouted AS unrouted_total
      FROM jmsq.stats
     WHERE name NOT LIKE 'jmsq.%'  -- each generated name would start a series of its own
  metrics:
    - datname: {usage: LABEL, description: The database}
    - queue: {usage: LABEL, description: "The queue, topic or subscription"}
    - ready: {usage: GAUGE, description: Messages that wait for a consumer}
    - delayed: {usage: GAUGE, description: Messages that wait for a time}
    - in_flight: {usage: GAUGE, description: Messages that a consumer has and has not settled}
    - waiting_consumers: {usage: GAUGE, description: Connections that wait for a message}
    - oldest_ready_age_seconds: {usage: GAUGE, description: The wait of the oldest ready message}
    - sent_total: {usage: COUNTER, description: Messages sent}
    - delivered_total: {usage: COUNTER, description: "Deliveries, repeated ones included"}
    - acknowledged_total: {usage: COUNTER, description: Messages settled by a consumer}
    - redelivered_total: {usage: COUNTER, description: Deliveries after a message's first}
    - expired_total: {usage: COUNTER, description: Messages that outlived their time to live}
    - dead_lettered_total: {usage: COUNTER, description: Messages rejected or out of attempts}
    - unrouted_total: {usage: COUNTER, description: Published messages that no subscription took}

# Each pair is a sum and a count: divide their rates for the mean.
jmsq_latency:
  query: |
    SELECT current_database() AS datname, name AS queue,
           total_wait_ms / 1000 AS wait_seconds_total, delivered AS waits_total,
           total_work_ms / 1000 AS work_seconds_total, settled AS settled_total
      FROM jmsq.latency
     WHERE name NOT LIKE 'jmsq.%'
  metrics:
    - datname: {usage: LABEL, description: The database}
    - queue: {usage: LABEL, description: The queue or subscription}
    - wait_seconds_total: {usage: COUNTER, description: The time from due to delivery}
    - waits_total: {usage: COUNTER, description: Deliveries}
    - work_seconds_total: {usage: COUNTER, description: The time from delivery to settlement}
    - settled_total: {usage: COUNTER, description: "Deliveries acknowledged, released or rejected"}

jmsq_flow:
  query: |
    SELECT current_database() AS datname, name AS queue,
           (obstacle IS NOT DISTINCT FROM 'limit')::int AS held_by_limit,
           (obstacle IS NOT DISTINCT FROM 'group')::int AS held_by_group,
           (obstacle IS NOT DISTINCT FROM 'paused')::int AS held_by_pause,
           max_in_flight, rate_per_second, coalesce(tenants, 0) AS tenants,
           coalesce(largest_tenant_ready, 0) AS largest_tenant_ready,
           (retention_ms / 1000.0)::float8 AS retention_seconds
      FROM jmsq.flow
     WHERE name NOT LIKE 'jmsq.%'
  metrics:
    - datname: {usage: LABEL, description: The database}
    - queue: {usage: LABEL, description: "The queue, topic or subscription"}
    - held_by_limit: {usage: GAUGE, description: 1 if a limit holds the ready messages back}
    - held_by_group: {usage: GAUGE, description: 1 if they wait for the fronts of their groups}
    - held_by_pause: {usage: GAUGE, description: 1 if they wait because the queue is paused}
    - max_in_flight: {usage: GAUGE, description: "The limit on messages in flight, or 0"}
    - rate_per_second: {usage: GAUGE, description: "The limit on deliveries, or 0"}
    - tenants: {usage: GAUGE, description: Tenants that have messages}
    - largest_tenant_ready: {usage: GAUGE, description: The most ready messages of any one tenant}
    - retention_seconds: {usage: GAUGE, description: "How long history is kept, or 0"}

jmsq_history:
  query: |
    SELECT current_database() AS datname,
           pg_total_relation_size('jmsq.event') + pg_total_relation_size('jmsq.event_unlogged')
               AS bytes
  metrics:
    - datname: {usage: LABEL, description: The database}
    - bytes: {usage: GAUGE, description: The disk space that all history takes}

# Totals only, so that 10,000 schedules make three series. jmsq.health() names those that fail.
jmsq_schedules:
  query: |
    SELECT current_database() AS datname, count(*) AS defined, count(last_error) AS failing,
           greatest(extract(epoch FROM clock_timestamp() - min(next_at)), 0)::float8
               AS overdue_seconds
      FROM jmsq.schedules
  metrics:
    - datname: {usage: LABEL, description: The database}
    - defined: {usage: GAUGE, description: Schedules}
    - failing: {usage: GAUGE, description: Schedules whose last try failed}
    - overdue_seconds: {usage: GAUGE, description: The longest that a schedule has been due}

jmsq_handler:
  query: |
    SELECT current_database() AS datname, destination AS queue, workers, running
      FROM jmsq.handlers
  metrics:
    - datname: {usage: LABEL, description: The database}
    - queue: {usage: LABEL, description: The queue or subscription}
    - workers: {usage: GAUGE, description: Processes that the handler may use}
    - running: {usage: GAUGE, description: Processes that it uses}

jmsq_health:
  query: |
    SELECT current_database() AS datname, severity, count(subject) AS findings
      FROM unnest(ARRAY['error', 'warning', 'info']) severity
      LEFT JOIN jmsq.health() USING (severity)
     GROUP BY severity
  metrics:
    - datname: {usage: LABEL, description: The database}
    - severity: {usage: LABEL, description: "error, warning or info"}
    - findings: {usage: GAUGE, description: Rows of jmsq.health()}
