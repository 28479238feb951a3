-- jmsq.diagnose says what holds a queue back, and each remedy removes its obstacle.
CREATE EXTENSION jmsq;
\pset format unaligned
\pset tuples_only on

SELECT jmsq.configure('orders', tenant_property => 'shop');
SELECT count(*) FROM jmsq.send_batch('orders', ARRAY['first', 'second'], group_id => 'g');
SELECT jmsq.release(receipt, 3600000, 'timed out') FROM jmsq.receive('orders', lease_ms => 3600000);
SELECT jmsq.send('orders', 'held');
SELECT body FROM jmsq.receive('orders', lease_ms => 3600000);
SELECT jmsq.send('orders', 'later', delay_ms => 3600000);
SELECT jmsq.send('orders', 'unpaid', properties => '{"shop": "a"}');
SELECT jmsq.pause_tenant('orders', 'a');

SELECT obstacle, messages, until IS NOT NULL, remedy FROM jmsq.diagnose('orders');
SELECT remedy FROM jmsq.diagnose('orders') \gexec
SELECT obstacle, messages FROM jmsq.diagnose('orders');
SELECT count(*) FROM jmsq.receive('orders', max_messages => 10);
SELECT count(*) FROM jmsq.diagnose('orders');
SELECT * FROM jmsq.diagnose('ordrs');

\pset format aligned
SELECT * FROM jmsq.help('barrier');

DROP EXTENSION jmsq;
