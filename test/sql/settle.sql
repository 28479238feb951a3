-- Settling many messages in one call, and bounding the bytes of a batch.
\pset format unaligned
\pset tuples_only on
\pset null '(null)'
CREATE EXTENSION jmsq;

CREATE VIEW state AS
    SELECT body, state, delivery_count, properties ->> 'JMS_jmsq_detail' AS detail,
           lease_expires_at > now() + interval '90 min' AS is_extended
      FROM jmsq.browse('q', state => 'all') ORDER BY id;

-- Each outcome, however it is spelt.
SELECT count(*) FROM jmsq.send_batch('q', '{ack, release, retry, return, reject, extend}'::text[]);
SELECT array_agg(receipt) AS receipts, array_agg(' ' || upper(body)) AS outcomes
  FROM jmsq.receive('q', lease_ms => 3600000, max_messages => 6) \gset
SELECT jmsq.settle(:'receipts', :'outcomes', '{NULL, NULL, 60000, 60000, NULL, 7200000}',
                   '{NULL, busy, down, NULL, bad, NULL}');
TABLE state;
SELECT body, properties ->> 'JMS_jmsq_detail' FROM jmsq.browse('q.DLQ');

-- Stale receipts are no error. A rollback undoes the rest.
BEGIN;
SELECT jmsq.settle(:'receipts', '{ack, ack, ack, ack, ack, ack}');
ROLLBACK;
SELECT count(*) FROM state;

-- A retry's delay gives way to the queue's own.
SELECT jmsq.configure('own', redelivery_delay_ms => 3600000);
SELECT jmsq.send('own', 'a') > 0;
SELECT jmsq.settle(ARRAY[receipt], '{retry}', '{0}') FROM jmsq.receive('own', lease_ms => 60000);
SELECT state FROM jmsq.browse('own', state => 'all');

-- A lapsed lease whose place is taken stays lapsed, and the rest of the call goes on.
SELECT jmsq.configure('one', max_in_flight => 1);
SELECT jmsq.send('one', 'first') > 0;
SELECT receipt AS lapsed FROM jmsq.receive('one', lease_ms => 1) \gset
SELECT jmsq.send('one', 'urgent', priority => 9) > 0;
SELECT receipt AS urgent FROM jmsq.receive('one', 60000, lease_ms => 60000) \gset
SELECT jmsq.settle(ARRAY[:'lapsed', :'urgent'], '{extend, ack}', '{60000, NULL}');
SELECT body, delivery_count FROM jmsq.receive('one');

SELECT jmsq.settle('{}', '{}');
\set VERBOSITY terse
SELECT jmsq.settle(NULL, '{}');
SELECT jmsq.settle(ARRAY[:'lapsed'], NULL);
SELECT jmsq.settle(ARRAY[:'lapsed'], '{ack, ack}');
SELECT jmsq.settle(ARRAY[:'lapsed'], '{nack}');
SELECT jmsq.settle(ARRAY[:'lapsed'], '{extend}');
SELECT jmsq.settle(ARRAY[:'lapsed'], '{release}', '{-1}');
SELECT jmsq.settle('{NULL}', '{ack}');
SELECT jmsq.settle('{x}', '{ack}');

-- A batch ends with the message that passes the bound, which counts bytes before compression.
SELECT count(*) FROM jmsq.send_batch('big', array_fill(repeat('x', 400000), '{5}'));
SET jmsq.max_receive_size = '1MB';
SELECT count(*) FROM jmsq.receive('big', max_messages => 100);
SET jmsq.max_receive_size = 1;
SELECT count(*) FROM jmsq.receive('big', max_messages => 100);

DROP VIEW state;
DROP EXTENSION jmsq;
