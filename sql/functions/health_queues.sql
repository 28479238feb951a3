-- Findings about queues and subscriptions.

-- A remedy that deletes messages comes last, and says that it does.
CREATE OR REPLACE FUNCTION jmsq._health_backlog(name text, is_durable_subscription boolean, ready bigint,
                                     age interval, threshold interval, is_stalled boolean)
    RETURNS TABLE (problem text, remedy text)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN QUERY
    SELECT DISTINCT ON (h.obstacle) f.problem, f.remedy
      FROM jmsq._hold_ups(name) h,
           format('jmsq.explain(%L, %s)', name, h.cause_id) explain, LATERAL (VALUES
           (h.obstacle = 'group' AND h.cause <> 'holder'
                AND h.ready_since <= clock_timestamp() - threshold,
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
           (h.obstacle = 'limit' AND is_stalled,
            concat_ws(' ', format('A limit holds back its backlog of %s; the oldest has waited %s.',
                                  ready, age), h.detail),
            format('See %s. Wait for the limit, or raise it with jmsq.configure or '
                   'jmsq.configure_tenant.', explain)),
           (h.obstacle IS NULL AND is_stalled AND NOT is_durable_subscription,
            format('Nobody consumes its backlog of %s; the oldest has waited %s.', ready, age),
            format('Start a consumer and check its selector; see %s. As a last resort, '
                   'jmsq.purge(%L) deletes the backlog.', explain, name)),
           (h.obstacle IS NULL AND is_stalled AND is_durable_subscription,
            format('This durable subscription seems abandoned: it has a backlog of %s, and the '
                   'oldest has waited %s.', ready, age),
            format('Start its consumer; see %s. As a last resort, jmsq.unsubscribe(%L) deletes it '
                   'and its backlog.', explain, name))
           ) f (applies, problem, remedy)
     WHERE f.applies
     ORDER BY h.obstacle, h.ready_since;
END
$$;
COMMENT ON FUNCTION jmsq._health_backlog IS 'Internal: findings about one old backlog.';

CREATE OR REPLACE FUNCTION jmsq._health_queues(threshold interval)
    RETURNS TABLE (severity text, subject text, problem text, remedy text)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN QUERY
    WITH listed AS (SELECT * FROM jmsq._destinations(true)),
    queue AS (
        SELECT d.name, d.kind, d.temporary, d.paused, d.creator, s.*,
               d.name LIKE '%.DLQ' OR d.name IN (SELECT dead_letter_queue FROM listed)
                   AS holds_dead_letters,
               s.oldest_ready_age >= threshold AND coalesce(s.last_delivery_age >= threshold, true)
                   AS is_stalled
          FROM listed d, LATERAL jmsq._status(d.name) s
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
           (q.kind = 'subscription' AND q.creator IS NULL,
            'The role that created this subscription no longer exists, so it gets no messages.',
            'Subscribe again with the same arguments, as a role that may receive its topic.'),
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
              AND q.holds_dead_letters IS NOT TRUE) f
     ORDER BY q.name;
END
$$;
COMMENT ON FUNCTION jmsq._health_queues IS 'Internal: findings about queues and subscriptions.';
