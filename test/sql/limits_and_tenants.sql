-- Limits hold messages back, and tenants take turns.
CREATE EXTENSION jmsq;
\pset format unaligned
\pset tuples_only on

SELECT jmsq.configure('narrow', max_in_flight => 1);
SELECT max(id) AS last FROM jmsq.send_batch('narrow', ARRAY['a', 'b']) id \gset
SELECT receipt FROM jmsq.receive('narrow', lease_ms => 3600000, max_messages => 10) \gset
SELECT count(*) FROM jmsq.receive('narrow');
SELECT obstacle FROM jmsq.explain('narrow', :last);
SELECT jmsq.ack(:'receipt');
SELECT body, delivery_count FROM jmsq.receive('narrow');

SELECT jmsq.configure('slow', rate => 1, rate_period_ms => jmsq.ms('1 hour'));
SELECT count(*) FROM jmsq.send_batch('slow', ARRAY['a', 'b']);
SELECT body FROM jmsq.receive('slow', max_messages => 10);
SELECT count(*) FROM jmsq.receive('slow');

-- A flood does not delay a tenant that came later.
SELECT jmsq.configure('shops', tenant_property => 'shop');
SELECT count(*) FROM jmsq.send_batch('shops', array_fill('big'::text, '{100}'),
                                     properties => '{"shop": "big"}');
SELECT jmsq.send('shops', 'small', properties => '{"shop": "small"}') > 0;
SELECT body FROM jmsq.receive('shops', max_messages => 2) ORDER BY body;

SELECT jmsq.configure_tenant('shops', 'big', max_in_flight => 3);
SELECT count(*) FROM jmsq.receive('shops', lease_ms => 3600000, max_messages => 10);
SELECT tenant, ready, in_flight FROM jmsq.tenants('shops');

DROP EXTENSION jmsq;
