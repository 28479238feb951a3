-- A schedule's message reaches a handler, and a failing call ends as a dead letter.
-- This needs two free background worker slots.
\pset format unaligned
\pset tuples_only on
\pset null '(null)'
CREATE EXTENSION jmsq;

CREATE FUNCTION square(m jmsq.message) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM jmsq.send('squares', m.body::int * m.body::int);
END
$$;
SELECT jmsq.configure('numbers', max_deliveries => 2, redelivery_delay_ms => 0);
SELECT jmsq.handle('numbers', 'square'), jmsq.handle('numbers', 'square');

SELECT count(*) FROM jmsq.send_batch('numbers', ARRAY['3', 'four', '5']);
SELECT jmsq.receive_body('squares', 60000);
SELECT jmsq.receive_body('squares', 60000);
SELECT body, left(properties ->> 'JMS_jmsq_detail', 5) FROM jmsq.receive('numbers.DLQ', 60000);
SELECT destination, handler, workers, left(last_error, 5) FROM jmsq.handlers;

SELECT jmsq.schedule('sixes', '@every 1 second', 'numbers', 6) IS NOT NULL;
SELECT jmsq.receive_body('squares', 60000);
SELECT jmsq.unschedule('sixes');

SELECT jmsq.handle('numbers', 'pg_backend_pid');
SELECT jmsq.unhandle('numbers'), jmsq.unhandle('numbers');

DROP FUNCTION square;
DROP EXTENSION jmsq;
