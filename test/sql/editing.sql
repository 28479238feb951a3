-- A waiting message can be cancelled, moved in time, amended, or replaced by a later value.
CREATE EXTENSION jmsq;
\pset format unaligned
\pset tuples_only on

SELECT jmsq.send('q', 'draft', delay_ms => jmsq.ms('1 day')) AS id \gset
SELECT state, obstacle FROM jmsq.explain('q', :id);
SELECT jmsq.amend('q', :id, 'final'), jmsq.reschedule('q', :id, delay_ms => 0, priority => 9);
SELECT id = :id, body, priority FROM jmsq.browse('q');

-- One that is in flight or gone is left alone.
SELECT receipt FROM jmsq.receive('q', lease_ms => 3600000) \gset
SELECT jmsq.cancel('q', :id), jmsq.amend('q', :id, 'too late');
SELECT jmsq.release(:'receipt');
SELECT jmsq.cancel('q', :id);
SELECT jmsq.cancel('q', :id), (SELECT count(*) FROM jmsq.browse('q', state => 'all'));

-- A send replaces what waits with the same value, unless it is rolled back.
SELECT jmsq.configure('latest', last_value_property => 'key');
SELECT jmsq.send('latest', 'a1', properties => '{"key": "a"}') > 0;
SELECT jmsq.send('latest', 'b1', properties => '{"key": "b"}') > 0;
SELECT jmsq.send('latest', 'a2', properties => '{"key": "a"}') > 0;
BEGIN;
SELECT jmsq.send('latest', 'a3', properties => '{"key": "a"}') > 0;
ROLLBACK;
SELECT body FROM jmsq.browse('latest');

-- A value that was superseded in flight does not come back.
SELECT receipt FROM jmsq.receive('latest', lease_ms => 3600000) \gset
SELECT jmsq.send('latest', 'b2', properties => '{"key": "b"}') > 0;
SELECT jmsq.release(:'receipt');
SELECT body FROM jmsq.receive('latest', max_messages => 10);

DROP EXTENSION jmsq;
