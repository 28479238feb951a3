-- Limits, rates and tenants, as far as one connection shows them.
CREATE EXTENSION jmsq;

-- max_in_flight cuts a batch short, and an ack makes room.
SELECT jmsq.configure('calls', max_in_flight => 2);
SELECT count(*) FROM jmsq.send_batch('calls', ARRAY['a', 'b', 'c', 'd']);
CREATE TABLE leased AS
    SELECT body, receipt FROM jmsq.receive('calls', lease_ms => 3600000, max_messages => 9);
SELECT body FROM leased ORDER BY body;
SELECT obstacle, detail FROM jmsq.explain('calls', 3);
SELECT jmsq.ack(receipt) FROM leased WHERE body = 'a';
SELECT body FROM jmsq.receive('calls', max_messages => 9);
DROP TABLE leased;

-- What has gone out counts against a rate, after a rollback and after a change.
SELECT jmsq.configure('sms', rate => 2, rate_period_ms => 86400000);
SELECT count(*) FROM jmsq.send_batch('sms', ARRAY['a', 'b', 'c', 'd']);
BEGIN;
SELECT body FROM jmsq.receive('sms', max_messages => 9);
ROLLBACK;
SELECT body FROM jmsq.receive('sms', max_messages => 9);
SELECT jmsq.configure('sms', rate => 3);
SELECT body FROM jmsq.receive('sms', max_messages => 9);

-- Tenants take turns.
SELECT jmsq.configure('exports', tenant_property => 'customer');
SELECT count(*)
  FROM unnest(ARRAY['acme', 'bolt', 'cog']) c,
       jmsq.send_batch('exports', array_fill(c, '{3}'), properties => jsonb_build_object('customer', c));
SELECT body FROM jmsq.receive('exports', max_messages => 3) ORDER BY body;

-- One is paused, and one has a limit of its own.
SELECT jmsq.pause_tenant('exports', 'acme'), jmsq.configure_tenant('exports', 'bolt', 1);
SELECT * FROM jmsq.tenant_settings ORDER BY tenant;
SELECT body FROM jmsq.receive('exports', lease_ms => 3600000, max_messages => 9) ORDER BY body;
SELECT tenant, ready, in_flight FROM jmsq.tenants('exports');
SELECT jmsq.resume_tenant('exports', 'acme'), jmsq.resume_tenant('exports', 'acme');
SELECT body FROM jmsq.receive('exports', max_messages => 9);
SELECT jmsq.pause_tenant('sms', 'acme');

DROP EXTENSION jmsq;
