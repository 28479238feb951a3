-- Findings about publishes that do not reach a subscription.

CREATE OR REPLACE FUNCTION jmsq._routing_faults()
    RETURNS TABLE (name text, fault text, other text, mistake text, correction text)
    ROWS 10 LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_routing_faults';
COMMENT ON FUNCTION jmsq._routing_faults IS 'Internal: why subscriptions miss messages.';

CREATE OR REPLACE FUNCTION jmsq._health_routing()
    RETURNS TABLE (severity text, subject text, problem text, remedy text)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN QUERY
    WITH listed AS (SELECT * FROM jmsq._destinations(true))
    SELECT 'warning', r.name, f.problem, f.remedy
      FROM jmsq._routing_faults() r JOIN listed d USING (name), LATERAL (VALUES
           ('right',
            format('It has missed publishes to %s, on which its owner has no receive right.',
                   coalesce(quote_literal(r.other), 'a topic')),
            CASE WHEN d.creator IS NULL
                 THEN 'Subscribe again with the same arguments, as a role that may receive it.'
                 WHEN r.other IS NULL
                 THEN 'Have the database''s owner run jmsq.health(), which names the topic to grant. '
                      'If it should not get them, subscribe to less.'
                 ELSE format('Run jmsq.grant(%L, %L, ''receive''). If it should not get them, '
                             'subscribe to less.', r.other, d.creator) END),
           ('no right',
            CASE WHEN d.creator IS NULL
                 THEN 'The role that created it no longer exists, so it gets no messages.'
                 ELSE format('It gets no messages, since its owner has no receive right on %L.',
                             d.topic) END,
            format('Subscribe again with the same arguments, as a role that may receive %L.',
                   d.topic)),
           ('selector',
            concat_ws(': ', 'It has missed publishes through a likely slip in its selector',
                      r.mistake) || '.',
            concat_ws(' ', r.correction,
                      format('Change it with jmsq.set_selector(%L, ...), which keeps the backlog.',
                             r.name))),
           ('queue',
            format('It is a queue, so %s gets none of its messages, although its pattern matches '
                   'the name. A send or jmsq.configure on a new name makes a queue.',
                   coalesce('subscription ' || quote_literal(r.other), 'a subscription')),
            format('If a topic was meant, move its messages away, then run jmsq.drop(%1$L) and '
                   'jmsq.create_topic(%1$L). Otherwise start its consumer.', r.name))
           ) f (fault, problem, remedy)
     WHERE f.fault = r.fault
       AND (r.fault <> 'queue'
            OR r.name NOT IN (SELECT target FROM listed l,
                                     unnest(ARRAY[l.dead_letter_queue, l.expiry_queue]) target
                               WHERE target IS NOT NULL))
     ORDER BY r.name;
END
$$;
COMMENT ON FUNCTION jmsq._health_routing IS 'Internal: findings about missed publishes.';
