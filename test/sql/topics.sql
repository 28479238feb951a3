-- Publishing: which subscriptions get a copy, and that each copy has a life of its own.
CREATE EXTENSION jmsq;
\pset format unaligned
\pset tuples_only on
\set VERBOSITY sqlstate

CREATE FUNCTION pg_temp.drain(queue text) RETURNS text LANGUAGE sql AS $$
    SELECT queue || ':' || coalesce(string_agg(' ' || body, ''), '')
      FROM jmsq.receive(queue, max_messages => 100)
$$;

-- A publish makes its topic. With no subscription the message is counted and dropped.
SELECT jmsq.publish('news', 'early') > 0;
SELECT kind FROM jmsq.destinations WHERE name = 'news';
SELECT ready, unrouted FROM jmsq.stats WHERE name = 'news';

-- Every way of sending publishes.
SELECT jmsq.subscribe('news', 'a'), jmsq.subscribe('news', 'b');
SELECT jmsq.publish('news', 'published') > 0, jmsq.send('news', 'sent') > 0,
       jmsq.reply('news', 'replied') > 0;
SELECT count(*) FROM jmsq.send_batch('news', ARRAY['batch1', 'batch2']);
SELECT pg_temp.drain(name) FROM unnest('{a,b}'::text[]) name;

-- Copies share the id and headers, and name the topic as their destination.
SELECT jmsq.publish('news', '\x00ff'::bytea, priority => 7, ttl_ms => 3600000, persistent => false,
                    properties => '{"n": 1}', correlation_id => 'c', reply_to => 'r', type => 't',
                    group_id => 'g', group_seq => 2) AS id \gset
SELECT id = :id, destination, body_bytes, priority, expires_at - sent_at = '1 hour', persistent,
       properties, correlation_id, reply_to, type, group_id, group_seq
  FROM unnest('{a,b}'::text[]) name, jmsq.receive(name);

-- Fan-out belongs to the publisher's transaction.
BEGIN;
SELECT jmsq.publish('news', 'undone') > 0;
ROLLBACK;
BEGIN;
SELECT jmsq.publish('news', 'kept') > 0;
SAVEPOINT s;
SELECT jmsq.publish('news', 'undone') > 0;
ROLLBACK TO s;
COMMIT;
SELECT pg_temp.drain(name) FROM unnest('{a,b}'::text[]) name;

-- One full subscription refuses the message for all.
SELECT jmsq.configure('b', max_length => 1);
SELECT jmsq.publish('news', 'fits') > 0;
SELECT jmsq.publish('news', 'overflows');
SELECT pg_temp.drain(name) FROM unnest('{a,b}'::text[]) name;
SELECT jmsq.configure('b', max_length => 0);

-- A limit on the topic would have no effect, which earns a warning.
\set VERBOSITY default
SELECT jmsq.configure('news', max_length => 1);
\set VERBOSITY sqlstate

-- Each copy has its own count, receipt and dead letter, and a redrive does not publish again.
SELECT jmsq.configure('a', max_deliveries => 2);
SELECT jmsq.publish('news', 'poison') > 0;
SELECT delivery_count, jmsq.release(receipt) FROM jmsq.receive('a', lease_ms => 3600000);
SELECT delivery_count, jmsq.release(receipt) FROM jmsq.receive('a', lease_ms => 3600000);
SELECT jmsq.maintain() >= 0;
SELECT body, destination, properties - 'JMS_jmsq_dead_at'
  FROM jmsq.browse('a.DLQ');
SELECT body, delivery_count, jmsq.ack(receipt) FROM jmsq.receive('b', lease_ms => 3600000);
SELECT jmsq.redrive('a.DLQ');
SELECT pg_temp.drain(name) FROM unnest('{a,b}'::text[]) name;

-- A paused subscription collects, and the others go on.
SELECT jmsq.pause('a');
SELECT jmsq.publish('news', 'meanwhile') > 0;
SELECT pg_temp.drain(name) FROM unnest('{a,b}'::text[]) name;
SELECT jmsq.resume('a');
SELECT pg_temp.drain('a');

-- A delayed message goes to the subscriptions that exist when it is published.
SELECT jmsq.publish('news', 'delayed', delay_ms => 3600000) > 0;
SELECT jmsq.subscribe('news', 'late');
SELECT name, ready, delayed FROM jmsq.stats WHERE name IN ('a', 'late') ORDER BY name;

-- A message expires in a durable subscription too.
SELECT jmsq.publish('news', 'stale', ttl_ms => 1) > 0;
SELECT pg_sleep(0.002);
SELECT pg_temp.drain('late');

-- A subscription's selector works on the way in, and a receive can narrow it further.
SELECT jmsq.subscribe('orders', 'big', selector => 'total > 100');
SELECT count(jmsq.publish('orders', t, properties => jsonb_build_object('total', t)))
  FROM unnest('{50,150,NULL,250}'::int[]) t;
SELECT string_agg(body, ' ') FROM jmsq.browse('big', state => 'all');
SELECT jmsq.receive_body('big', selector => 'total > 200');
SELECT unrouted FROM jmsq.stats WHERE name = 'orders';

-- It sees the headers, those of each message in a batch too.
SELECT jmsq.subscribe('alerts', 'by_headers', selector => $$
    JMSPriority > 4 AND JMSType = 't' AND JMSDeliveryMode = 'PERSISTENT' AND JMSTimestamp > 0
    AND JMSXGroupID = 'g' AND JMSCorrelationID = 'c' AND JMSXUserID IS NOT NULL$$);
SELECT count(jmsq.publish('alerts', p, p, type => 't', group_id => 'g', correlation_id => 'c'))
  FROM generate_series(4, 5) p;
SELECT jmsq.subscribe('alerts', 'by_id',
                      selector => format($$JMSMessageID = 'ID:%s'$$, jmsq.publish('alerts', 0) + 2));
SELECT count(*) FROM jmsq.send_batch('alerts', ARRAY['one', 'two', 'three']);
SELECT pg_temp.drain('by_headers'), pg_temp.drain('by_id');

-- Patterns match whole words, case-sensitively, and give one copy however many ways they match.
CREATE TEMP TABLE patterns AS
    SELECT pattern, jmsq.subscribe(pattern, 'p' || n) AS name, n
      FROM unnest('{x, x.*, x.#, *.y, #.z, x.*.z, x.#.z, *, *.*, #, #.#, #.y.#, X.#, é.*}'::text[])
           WITH ORDINALITY u (pattern, n);
SELECT count(jmsq.publish(t, t))
  FROM unnest('{x, xx, x.y, x.z, w.y, x.y.z, x.y.y.z, é.ü}'::text[]) t;
SELECT pattern, pg_temp.drain(name) FROM patterns ORDER BY n;

-- A pattern makes no topic, and does not see queues.
SELECT count(*) FROM jmsq.destinations WHERE name ~ '[*#]';
SELECT jmsq.send('x.queue', 'for the queue') > 0;
SELECT count(*) FROM patterns, jmsq.browse(name);

-- Topics of many words
SELECT jmsq.subscribe(repeat('w.', 80) || '*', 'deep');
SELECT jmsq.publish(repeat('w.', 80) || 'end', 'match') > 0,
       jmsq.publish(repeat('w.', 81) || 'end', 'longer') > 0;
SELECT pg_temp.drain('deep');

-- The wrong kind of destination
SELECT jmsq.publish('x.queue', 'x');
SELECT jmsq.publish('a', 'x');
SELECT jmsq.send('a', 'x');
SELECT jmsq.publish('x.*', 'x');
SELECT jmsq.publish('news.DLQ', 'x');
SELECT jmsq.receive('news');
SELECT jmsq.subscribe('x.queue', 'c');

-- A topic with subscriptions needs force, and takes along those on exactly that topic.
SELECT jmsq.drop('x');
SELECT jmsq.drop('x', force => true);
SELECT string_agg(topic, ' ' ORDER BY topic) FROM jmsq.subscriptions WHERE topic LIKE 'x%';

DROP EXTENSION jmsq;
