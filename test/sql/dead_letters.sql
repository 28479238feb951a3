-- Delivery limits, backoff, rejection and expiry.
-- The worker may make a move before jmsq.maintain() does, so that one's count is not shown.
\pset format unaligned
\pset tuples_only on
\pset null '(null)'
CREATE EXTENSION jmsq;

CREATE PROCEDURE pg_temp.fail(queue text, times int) LANGUAGE plpgsql AS $$
DECLARE
    counts int[];
BEGIN
    FOR attempt IN 1..times LOOP
        counts := counts || ARRAY(SELECT delivery_count FROM jmsq.receive(queue));
        ROLLBACK;
    END LOOP;
    RAISE NOTICE 'deliveries: %', counts;
END
$$;

-- Ten deliveries by default.  The dead letter keeps its id, body and headers, and never expires.
SELECT jmsq.send('q', 'poison', 7, 3600000, 0, true, '{"k": 1}', 'c-1', 'answers', 'order', 'g', 3);
SELECT sent_at FROM jmsq.browse('q') \gset
CALL pg_temp.fail('q', 12);
SELECT jmsq.maintain() \gset
SELECT count(*) FROM jmsq.browse('q', state => 'all');
SELECT id, body, destination, priority, correlation_id, reply_to, type, group_id, group_seq,
       persistent, sent_at = :'sent_at', expires_at, jsonb_pretty(properties - 'JMS_jmsq_dead_at')
  FROM jmsq.browse('q.DLQ');

-- A dead-letter queue has no limit, and neither has max_deliveries 0.
CALL pg_temp.fail('q.DLQ', 12);
SELECT jmsq.configure('endless', max_deliveries => 0), jmsq.send('endless', 'x');
CALL pg_temp.fail('endless', 12);

-- Lapsed leases count, and the last one is not cut short.
SELECT jmsq.configure('leased', max_deliveries => 2, dead_letter_queue => 'morgue');
SELECT jmsq.send('leased', '\x00'::bytea, persistent => false);
SELECT delivery_count, pg_sleep(0.005) FROM jmsq.receive('leased', lease_ms => 1);
SELECT receipt FROM jmsq.receive('leased', lease_ms => 3600000) \gset
SELECT jmsq.maintain() \gset
SELECT delivery_count, state FROM jmsq.browse('leased', state => 'all');
SELECT pg_sleep_until(jmsq.extend(:'receipt', 1) + '2 ms');
SELECT count(*) FROM jmsq.receive('leased');
SELECT jmsq.maintain() \gset
SELECT body_bytes, persistent, properties - 'JMS_jmsq_dead_at'
  FROM jmsq.receive('morgue');
SELECT jmsq.ack(:'receipt', missing_ok => true);

-- A release of the last attempt and a reject move at once, whatever the target's max_length.
SELECT jmsq.configure('leased', max_deliveries => 1), jmsq.configure('morgue', max_length => 1);
SELECT count(*) FROM jmsq.send_batch('leased', ARRAY['released', 'rejected', 'no reason']);
SELECT body, jmsq.release(receipt, count_attempt => false) FROM jmsq.receive('leased', lease_ms => 3600000);
SELECT body, jmsq.release(receipt, reason => 'timeout') FROM jmsq.receive('leased', lease_ms => 3600000);
SELECT body, jmsq.reject(receipt, 'malformed') FROM jmsq.receive('leased', ack_mode => 'client');
SELECT body, jmsq.reject(receipt) FROM jmsq.receive('leased', lease_ms => 3600000);
SELECT body, delivery_count, properties - 'JMS_jmsq_dead_at'
  FROM jmsq.receive('morgue', max_messages => 9);

-- A poison message takes no other of its batch with it.
SELECT jmsq.configure('batch', max_deliveries => 3);
SELECT count(*) FROM jmsq.send_batch('batch', '{1,2,3,4,poison,6,7,8,9,10}'::text[]);
DO $$
DECLARE
    done int[];
BEGIN
    FOR attempt IN 1..20 LOOP
        BEGIN
            done := done || ARRAY(SELECT body::int FROM jmsq.receive('batch', max_messages => 10));
        EXCEPTION WHEN invalid_text_representation THEN
        END;
        COMMIT;
    END LOOP;
    RAISE NOTICE 'done: %', done;
END
$$;
SELECT jmsq.maintain() \gset
SELECT body FROM jmsq.browse('batch.DLQ');

-- The delay grows by the multiplier up to its cap, and a release may name its own.
SELECT jmsq.configure('backoff', redelivery_delay_ms => 3600000, redelivery_multiplier => 3,
                      max_redelivery_delay_ms => 36000000);
SELECT count(*) FROM jmsq.send_batch('backoff', ARRAY[1, 2, 3, 4]);
DO $$
DECLARE
    m jmsq.message;
BEGIN
    LOOP
        SELECT * INTO m FROM jmsq.receive('backoff', lease_ms => 3600000);
        EXIT WHEN NOT FOUND;
        PERFORM jmsq.release(m.receipt, CASE WHEN m.delivery_count < m.body::int THEN 0 END);
        COMMIT;
    END LOOP;
END
$$;
SELECT m.delivery_count, round(extract(epoch FROM due - now()) / 3600) AS hours
  FROM jmsq.browse('backoff', state => 'delayed') m JOIN jmsq.stored_message USING (id)
 ORDER BY id;

-- A rollback is followed by the delay too, and other messages flow meanwhile.
SELECT count(*) FROM jmsq.send_batch('backoff', ARRAY['rolled back', 'next']);
CALL pg_temp.fail('backoff', 1);
SELECT body FROM jmsq.receive('backoff', max_messages => 9);
SELECT delivery_count, state FROM jmsq.browse('backoff', state => 'all') WHERE body = 'rolled back';

-- An expired message is neither delivered nor browsed.  It is dropped, or moved.
SELECT jmsq.configure('kept', expiry_queue => 'stale');
SELECT jmsq.send('dropped', 'a', ttl_ms => 1), jmsq.send('kept', 'b', ttl_ms => 1),
       jmsq.send('kept', 'c', ttl_ms => 1, delay_ms => 3600000, persistent => false),
       jmsq.send('kept', 'fresh', ttl_ms => 3600000), pg_sleep(0.005);
SELECT body FROM unnest(ARRAY['dropped', 'kept']) name, jmsq.browse(name, state => 'all');
SELECT body FROM unnest(ARRAY['dropped', 'kept']) name, jmsq.receive(name, max_messages => 9);
SELECT jmsq.maintain() \gset
SELECT body, expires_at, properties - 'JMS_jmsq_dead_at'
  FROM jmsq.browse('stale') ORDER BY id;
SELECT count(*) FROM jmsq.stored_message WHERE body = 'a';

-- A message's dedupe key does not stand in the way of its own return.
SELECT jmsq.send('once', 'first', dedupe_key => 'k') AS first \gset
SELECT body, pg_sleep(0.005) FROM jmsq.receive('once', lease_ms => 1);
SELECT jmsq.send('once', 'second', dedupe_key => 'k') = :first;
SELECT body, jmsq.reject(receipt) FROM jmsq.receive('once', lease_ms => 3600000, max_messages => 9);
SELECT jmsq.send('once', 'third', dedupe_key => 'k') = :first;
SELECT jmsq.redrive('once.DLQ');
SELECT body, id = :first FROM jmsq.receive('once', max_messages => 9);

-- The count stops at its maximum.  The row is copied in the way a restore would bring it.
SELECT jmsq.configure('worn', max_deliveries => 0), jmsq.send('worn', 'old');
CREATE TEMP TABLE saved AS SELECT * FROM jmsq.stored_message WHERE body = 'old';
SELECT jmsq.receive_body('worn');
UPDATE saved SET delivery_count = 2147483646;
INSERT INTO jmsq.stored_message TABLE saved;
DROP TABLE saved;
SELECT jmsq.send('worn', 'new');
CALL pg_temp.fail('worn', 3);
SELECT body, delivery_count FROM jmsq.receive('worn', max_messages => 9);

DROP EXTENSION jmsq;
