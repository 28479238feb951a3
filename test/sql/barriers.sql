-- A barrier sends one message when its members have been dealt with.
CREATE EXTENSION jmsq;
\pset format unaligned
\pset tuples_only on
CREATE VIEW counts AS
    SELECT name, state, pending, acknowledged, failed, destination FROM jmsq.barriers ORDER BY name;

SELECT count(*) FROM jmsq.send_batch('parts', ARRAY['a', 'b'], properties => '{"JMS_jmsq_join": "good"}');
TABLE counts;
SELECT jmsq.close_barrier('good', 'next', 'all done'::text);
SELECT jmsq.close_barrier('good', 'next', 'all done'::text);
SELECT jmsq.close_barrier('good', 'elsewhere', 'all done'::text);

-- A retry and a rollback leave a member pending.
SELECT jmsq.release(receipt) FROM jmsq.receive('parts', lease_ms => 3600000);
BEGIN;
SELECT body, properties FROM jmsq.receive('parts', max_messages => 2);
ROLLBACK;
TABLE counts;
SELECT body FROM jmsq.receive('parts', max_messages => 2);
SELECT jmsq.maintain();
SELECT body, properties FROM jmsq.receive('next');
SELECT jmsq.send('parts', 'late', properties => '{"JMS_jmsq_join": "good"}');

-- After a failure the follow-up is a dead letter, and has failed in the barrier that it joined.
SELECT jmsq.send('parts', 'c', properties => '{"JMS_jmsq_join": "inner"}') > 0;
SELECT jmsq.close_barrier('inner', 'next', 'inner done'::text, '{"JMS_jmsq_join": "outer"}');
SELECT jmsq.close_barrier('outer', 'next', 'x'::text, '{"JMS_jmsq_join": "inner"}');
SELECT jmsq.close_barrier('outer', 'next', 'outer done'::text, on_failure => 'undo');
SELECT jmsq.purge('parts');
SELECT jmsq.maintain();
TABLE counts;
SELECT body, properties FROM jmsq.receive('undo');
SELECT body, properties ->> 'JMS_jmsq_reason', properties ->> 'JMS_jmsq_detail' FROM jmsq.browse('next.DLQ');
SELECT jmsq.redrive('next.DLQ');
SELECT body, properties FROM jmsq.receive('next');

-- One with no members finishes at once, and dropping it frees its name.
SELECT jmsq.close_barrier('empty', 'next', '\x00ff'::bytea);
SELECT body_bytes, properties FROM jmsq.receive('next');
SELECT jmsq.drop_barrier('empty'), jmsq.drop_barrier('empty');

SELECT jmsq.send('parts', 'x', persistent => false, properties => '{"JMS_jmsq_join": "b"}');
SELECT jmsq.send('parts', 'x', properties => '{"JMS_jmsq_join": true}');
SELECT jmsq.send('parts', 'x', properties => '{"jms_jmsq_join": "b"}');

DROP VIEW counts;
DROP EXTENSION jmsq;
