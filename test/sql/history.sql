-- History says what became of each message, and can send it again.
CREATE EXTENSION jmsq;
\pset format unaligned
\pset tuples_only on

SELECT jmsq.configure('q', retention_ms => jmsq.ms('1 day'));
SELECT count(*) FROM jmsq.send_batch('q', ARRAY['paid', 'bad', 'unwanted']);
SELECT jmsq.release(receipt, 0, 'timed out') FROM jmsq.receive('q', lease_ms => 3600000);
SELECT jmsq.ack(receipt) FROM jmsq.receive('q', lease_ms => 3600000);
SELECT jmsq.reject(receipt, 'no account') FROM jmsq.receive('q', lease_ms => 3600000);

-- An event rolls back with what it records.
BEGIN;
SELECT body FROM jmsq.receive('q');
ROLLBACK;
SELECT jmsq.purge('q');
SELECT event, body, delivery_count, detail FROM jmsq.history('q');

-- A replay sends what was acknowledged.
SELECT jmsq.replay('q', 'q', '-infinity');
SELECT body, properties ? 'JMS_jmsq_replay_of' FROM jmsq.receive('q', max_messages => 10);

-- A subscription can start in the past.
SELECT jmsq.create_topic('prices');
SELECT jmsq.configure('prices', retention_ms => jmsq.ms('1 day'));
SELECT jmsq.publish('prices', 'before') > 0;
SELECT jmsq.subscribe('prices', 'charts', since => '-infinity');
SELECT jmsq.publish('prices', 'after') > 0;
SELECT body FROM jmsq.receive('charts', max_messages => 10);

SELECT jmsq.configure('q', retention_ms => 0);
SELECT count(*) FROM jmsq.history('q');

DROP EXTENSION jmsq;
