-- Bad input gets its SQLSTATE, its cause and a hint, and loses nothing.
\pset format unaligned
\pset tuples_only on
\pset null '(null)'
CREATE EXTENSION jmsq;

CREATE FUNCTION pg_temp.refusal(call text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    hint text;
BEGIN
    EXECUTE CASE WHEN call LIKE 'wait%' THEN 'CALL' ELSE 'SELECT' END || ' jmsq.' || call
        USING current_setting('test.receipt');
    RETURN call || E'\n    ACCEPTED';
EXCEPTION WHEN OTHERS THEN
    GET STACKED DIAGNOSTICS hint = PG_EXCEPTION_HINT;
    RETURN format(E'%s\n    %s: %s\n    HINT: %s', call, SQLSTATE, SQLERRM, hint);
END
$$;
CREATE FUNCTION pg_temp.refusals(calls text) RETURNS SETOF text LANGUAGE sql AS $$
    SELECT pg_temp.refusal(trim(call)) FROM string_to_table(calls, E'\n') call WHERE call <> ''
$$;
SELECT count(*) FROM jmsq.send_batch('q', ARRAY['leased', 'ready']);
SELECT set_config('test.receipt', receipt, false) FROM jmsq.receive('q', lease_ms => 3600000) \gset

SELECT pg_temp.refusals($$
    send(NULL, 'x')
    send('q', 'x', priority => 10)
    send('q', 'x', priority => -1)
    send('q', 'x', ttl_ms => -1)
    send('q', 'x', ttl_ms => 9223372036854775807)
    send('q', 'x', delay_ms => -1)
    send('q', 'x', delay_ms => 1, deliver_at => now())
    send('q', 'x', deliver_at => 'infinity')
    send('q', 'x', group_id => '')
    send('q', 'x', group_id => 'g', group_seq => 0)
    reply('a.*', 'x')
    send('q', 'x', correlation_id => repeat('c', 1025))
    send_batch('q', NULL::text[])
    send_batch('q', ARRAY[[1], [2]])
$$);

SELECT pg_temp.refusals($$
    send('q', 'x', properties => '[1]')
    send('q', 'x', properties => '{"a": {"b": 1}}')
    send('q', 'x', properties => '{"a": [1]}')
    send('q', 'x', properties => '{"a\tb": 1}')
    send('q', 'x', properties => '{"": 1}')
    send('q', 'x', properties => '{"JMSPriority": 1}')
    send('q', 'x', properties => '{"JMSCorrelationID": "c"}')
    send('q', 'x', properties => '{"JMSXGroupID": "g"}')
    send('q', 'x', properties => '{"JMSOther": 1}')
    send('q', 'x', body_type => 'xml')
    send('q', 'x', body_type => 'bytes')
    send('q', 'x', body_type => 'none')
    send('q', '\x00'::bytea, body_type => 'text')
    send('q', 'not JSON', body_type => 'map')
    send('q', '[1]', body_type => 'map')
    send('q', '{"a": {}}', body_type => 'map')
    send('q', '{}', body_type => 'stream')
    send('q', '[[1]]', body_type => 'stream')
    send_batch('q', ARRAY['{}', '[]'], body_type => 'map')
$$);

SET jmsq.max_message_size = '1kB';
SELECT pg_temp.refusals($$
    send('q', repeat('x', 1025))
    send_batch('q', ARRAY['x', repeat('x', 1025)])
$$);
RESET jmsq.max_message_size;

SELECT pg_temp.refusals($$
    receive(NULL)
    receive('q', -2)
    receive('q', ack_mode => 'manual')
    receive('q', lease_ms => 0)
    receive('q', ack_mode => 'auto', lease_ms => 1000)
    receive('q', max_messages => 0)
    receive('q', max_messages => 100001)
    receive_body(NULL)
    browse(NULL)
    browse('q', max_messages => 0)
    browse('q', state => 'dead')
    listen(NULL)
    wait(NULL)
    wait('{}')
    wait('{q,NULL}')
    wait('{q}', -2)
$$);

SELECT pg_temp.refusals($$
    ack(NULL)
    ack('')
    ack('made up', missing_ok => true)
    ack_batch(NULL)
    ack_batch(ARRAY[$1, NULL])
    ack_batch(ARRAY[$1, 'made up'])
    extend($1, NULL)
    extend($1, 0)
    release($1, -1)
    reject('42')
$$);

SELECT pg_temp.refusals($$
    create_queue(NULL)
    configure(NULL)
    configure('q', max_deliveries => -1)
    configure('q', redelivery_delay_ms => -1)
    configure('q', redelivery_multiplier => 0.5)
    configure('q', redelivery_multiplier => 'NaN')
    configure('q', max_redelivery_delay_ms => -1)
    configure('q', dead_letter_queue => 'q')
    configure('q', expiry_queue => 'a.#')
    configure('q', default_ttl_ms => -1)
    configure('q', max_length => -1)
$$);

BEGIN ISOLATION LEVEL REPEATABLE READ;
SELECT pg_temp.refusal($$receive('q', 1000)$$);
COMMIT;

BEGIN READ ONLY;
SELECT call, substring(pg_temp.refusal(call) FROM '\n +(\w+)')
  FROM unnest(ARRAY[$$send('q', 'x')$$, $$send('q', 'x', persistent => false)$$, $$receive('q')$$,
                    'ack($1)', 'extend($1, 1)', 'release($1)', 'reject($1)', 'acknowledge()',
                    'recover()', $$create_queue('r')$$, $$configure('q')$$, 'maintain()']) call;
COMMIT;

SELECT name, max_deliveries FROM jmsq.destinations;
SELECT body, delivery_count, state FROM jmsq.browse('q', state => 'all');
SELECT jmsq.ack(current_setting('test.receipt'));

-- The longest durations do not wrap around into the past.
SELECT jmsq.send('far', 'lasting', ttl_ms => 8000000000000000) > 0;
SELECT jmsq.send('far', 'delayed', delay_ms => 8000000000000000) > 0;
SELECT body, lease_expires_at > '9999-01-01'
  FROM jmsq.receive('far', 8000000000000000, lease_ms => 8000000000000000, max_messages => 9);
SELECT body, state FROM jmsq.browse('far', state => 'all');

DROP EXTENSION jmsq;
