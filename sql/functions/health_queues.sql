-- Findings about queues and subscriptions.

-- A remedy that deletes messages comes last, and says that it does.
CREATE OR REPLACE FUNCTION jmsq._health_backlog(name text, is_durable_subscription boolean, ready bigint,
                                     age interval, threshold interval, is_stalled boolean)
    RETURNS TABLE (problem text, remedy text)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    first_step text := CASE
        WHEN name IN (SELECT destination FROM jmsq._handlers()) THEN 'Mend its handler'
        WHEN is_durable_subscription THEN 'Start its consumer'
        ELSE 'Start a consumer and check its selector' END;
BEGIN
    RETURN QUERY
    SELECT DISTINCT ON (h.obstacle) f.problem, f.remedy
      FROM jmsq._hold_ups(name) h,
           format('jmsq.explain(%L, %s)', name, h.cause_id) explain, LATERAL (VALUES
           (h.obstacle = 'group' AND h.cause IN ('retry', 'delay')
                AND h.since <= clock_timestamp() - threshold,
            concat_ws(' ', format('A group waits for its front, message %s, which waits for a %s.',
                                  h.cause_id, h.cause), h.detail),
            format('See %1$s. Run jmsq.reschedule(%2$L, %3$s, delay_ms => 0) to deliver the front '
                   'now. As a last resort, jmsq.cancel(%2$L, %3$s) deletes it.',
                   explain, name, h.cause_id)),
           (h.obstacle = 'group' AND h.cause = 'holder' AND is_stalled,
            concat_ws(' ', format('A group waits for its front, message %s, which is in flight.',
                                  h.cause_id), h.detail),
            format('See %s. If its holder is stuck, run jmsq.reclaim(%L, %L), or end the '
                   'transaction that has it.',
                   explain, name, format('JMSMessageID = %L', 'ID:' || h.cause_id))),
           (h.obstacle = 'paused' AND h.since <= clock_timestamp() - threshold,
            concat_ws(' ', 'A paused tenant has a backlog.', h.detail),
            format('Run the jmsq.resume_tenant that jmsq.diagnose(%L) gives.', name)),
           (h.obstacle = 'limit' AND is_stalled,
            concat_ws(' ', format('A limit holds back its backlog of %s; the oldest has waited %s.',
                                  ready, age), h.detail),
            format('See %s. Wait for the limit, or raise it with jmsq.configure or '
                   'jmsq.configure_tenant.', explain)),
           (h.obstacle IS NULL AND is_stalled AND NOT is_durable_subscription,
            format('Nobody consumes its backlog of %s; the oldest has waited %s.', ready, age),
            format('%2$s; see jmsq.diagnose(%1$L). As a last resort, jmsq.purge(%1$L) deletes the '
                   'backlog.', name, first_step)),
           (h.obstacle IS NULL AND is_stalled AND is_durable_subscription,
            format('This durable subscription seems abandoned: it has a backlog of %s, and the '
                   'oldest has waited %s.', ready, age),
            format('%2$s; see jmsq.diagnose(%1$L). As a last resort, jmsq.unsubscribe(%1$L) deletes '
                   'it and its backlog.', name, first_step))
           ) f (applies, problem, remedy)
     WHERE f.applies
     ORDER BY h.obstacle, h.since;
END
$$;
COMMENT ON FUNCTION jmsq._health_backlog IS 'Internal: findings about one old backlog.';

-- For a queue with nothing ready.  A few retries that are soon due are ordinary.
CREATE OR REPLACE FUNCTION jmsq._health_retries(name text, threshold interval)
    RETURNS TABLE (problem text, remedy text)
    LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    WITH h AS (SELECT * FROM jmsq._hold_ups(name))
    SELECT concat_ws(' ', 'Its backlog is all waiting to retry.',
                     format('The next is message %s, in %s.', r.cause_id,
                            date_trunc('second', r.until - clock_timestamp())), r.detail),
           format('See jmsq.diagnose(%1$L). Mend the cause, then run jmsq.retry_now(%1$L).', name)
      FROM h r
     WHERE r.obstacle = 'retry' AND r.until IS NOT NULL
       AND r.messages >= ALL (SELECT messages FROM h WHERE obstacle = 'delay')
       AND r.messages >= ALL (SELECT 9 * messages FROM h WHERE obstacle = 'holder')
       AND (r.messages >= 10 OR r.until - r.since >= threshold)
$$;
COMMENT ON FUNCTION jmsq._health_retries IS 'Internal: the finding about a backlog of retries.';

CREATE OR REPLACE FUNCTION jmsq._health_queues(threshold interval)
    RETURNS TABLE (severity text, subject text, problem text, remedy text)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN QUERY
    WITH listed AS (SELECT * FROM jmsq._destinations(true)),
    queue AS (
        SELECT d.name, d.kind, d.temporary, d.paused, s.*,
               t.recent, t.recently_failed, t.last_failure_age,
               d.name LIKE '%.DLQ' OR d.name IN (SELECT dead_letter_queue FROM listed)
                   AS holds_dead_letters,
               s.oldest_ready_age >= threshold AND coalesce(s.last_delivery_age >= threshold, true)
                   AS is_stalled
          FROM listed d, LATERAL jmsq._status(d.name) s, LATERAL jmsq._deliveries(d.name) t
         WHERE d.kind <> 'topic')
    SELECT 'warning', q.name, f.problem, f.remedy
      FROM queue q, LATERAL (
           SELECT v.problem, v.remedy FROM (VALUES
           (q.holds_dead_letters AND q.ready > 0,
            format('Dead letters are waiting: %s.', q.ready),
            format('Read them with jmsq.browse(%1$L). Mend the cause, then run jmsq.redrive(%1$L). '
                   'As a last resort, jmsq.purge(%1$L) deletes them.', q.name)),
           (q.is_stalled AND q.paused,
            format('It is paused, with a backlog of %s.', q.ready),
            format('Run jmsq.resume(%L).', q.name)),
           (q.recent >= 10 AND q.recently_failed >= 0.9 * q.recent
                AND q.last_failure_age < interval '15 min',
            format('Nearly all of its recent deliveries have failed: %s of the last %s.',
                   q.recently_failed, q.recent),
            format('See jmsq.diagnose(%1$L), and the log of its consumer. Until that is mended, '
                   'jmsq.pause(%1$L) keeps the messages from using up their attempts.', q.name)),
           (q.oldest_hold_age >= threshold,
            format('A message has been held for %s, since process %s received it.',
                   date_trunc('second', q.oldest_hold_age), q.oldest_holder_pid),
            format('Find it with jmsq.browse(%1$L, state => ''in_flight''). Run jmsq.reclaim(%1$L), '
                   'or end the transaction that has it.', q.name))
           ) v (applies, problem, remedy)
            WHERE v.applies
           UNION ALL
           SELECT * FROM jmsq._health_backlog(
                      q.name, q.kind = 'subscription' AND NOT q.temporary, q.ready,
                      date_trunc('second', q.oldest_ready_age), threshold, q.is_stalled)
            WHERE q.oldest_ready_age >= threshold AND NOT q.paused
              AND q.holds_dead_letters IS NOT TRUE
           UNION ALL
           SELECT * FROM jmsq._health_retries(q.name, threshold)
            WHERE q.ready = 0 AND q.delayed > 0) f
     ORDER BY q.name;
END
$$;
COMMENT ON FUNCTION jmsq._health_queues IS 'Internal: findings about queues and subscriptions.';
