-- A small shop, with a few things wrong.

SELECT jmsq.configure('orders', retention_ms => jmsq.ms('10 min'), redelivery_delay_ms => 2000),
       jmsq.configure('payments', retention_ms => jmsq.ms('10 min'), max_deliveries => 3,
                      redelivery_delay_ms => 4000),
       jmsq.configure('exports', tenant_property => 'customer', max_in_flight => 4),
       jmsq.configure('webhooks', redelivery_delay_ms => 120000),
       jmsq.create_topic('users.created'), jmsq.create_topic('users.deleted'),
       jmsq.subscribe('users.*', 'audit'),
       jmsq.subscribe('users.created', 'welcome', selector => $$region = 'EU'$$);

SELECT jmsq.send('payments', jsonb_build_object('order', 4100 + n, 'amount', 19.90 + n, 'currency', 'EUR'),
                 properties => '{"region": "EU"}', correlation_id => 'order-' || 4100 + n, type => 'charge')
  FROM generate_series(1, 23) n;
SELECT jmsq.reject(receipt, CASE WHEN id % 4 = 0 THEN 'KeyError: ''billing_address'''
                                 ELSE 'CardDeclined: insufficient funds' END)
  FROM jmsq.receive('payments', lease_ms => 60000, max_messages => 23);

SELECT jmsq.send('webhooks', jsonb_build_object('event', 'order.shipped', 'order', 3900 + n))
  FROM generate_series(1, 140) n;
SELECT jmsq.release(receipt, reason => 'HTTP 503 from the partner')
  FROM jmsq.receive('webhooks', lease_ms => 60000, max_messages => 140);

SELECT jmsq.send('exports', jsonb_build_object('report', 'sales', 'week', n % 52 + 1),
                 properties => jsonb_build_object('customer', (ARRAY['acme', 'acme', 'globex', 'initech'])[n % 4 + 1]))
  FROM generate_series(1, 320) n;
SELECT jmsq.pause_tenant('exports', 'initech'), jmsq.configure_tenant('exports', 'acme', max_in_flight => 2);
SELECT count(*) FROM jmsq.receive('exports', lease_ms => 240000, max_messages => 4);

SELECT jmsq.send('reminders', 'Your trial ends soon', delay_ms => n * 3600000) FROM generate_series(1, 48) n;

CREATE TABLE report (kind text);
CREATE FUNCTION build_report(m jmsq.message) RETURNS void LANGUAGE sql
    BEGIN ATOMIC INSERT INTO report VALUES (m.body); END;
SELECT jmsq.create_queue('reports'), jmsq.handle('reports', 'build_report'),
       jmsq.schedule('stock', '* * * * *', 'reports', 'stock'::text),
       jmsq.schedule('nightly', '0 3 * * *', 'reports', 'sales'::text, timezone => 'Europe/Berlin');

SELECT jmsq.send('video.parts', 'part ' || n, properties => '{"JMS_jmsq_join": "video.7"}')
  FROM generate_series(1, 500) n;
SELECT jmsq.close_barrier('video.7', 'reports', 'video 7'::text);
