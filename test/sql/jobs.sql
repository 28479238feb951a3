-- Background processes send what is scheduled, and call handlers.
CREATE EXTENSION jmsq;
\pset format unaligned
\pset tuples_only on

SELECT to_char(t AT TIME ZONE 'UTC', 'YYYY-MM-DD HH24:MI')
  FROM jmsq.cron_times('30 9 L * *', 'Europe/Berlin', '2028-02-01 00:00+00', 2) t;

SELECT jmsq.create_queue('ticks');
SELECT FROM jmsq.schedule('tick', '@every 1 second', 'ticks', 'now');
SELECT name, cron, timezone, destination FROM jmsq.schedules;
SELECT body FROM jmsq.receive('ticks', timeout_ms => 180000);
SELECT jmsq.unschedule('tick');
SELECT jmsq.unschedule('tick');

CREATE FUNCTION pass_on(m jmsq.message) RETURNS void LANGUAGE plpgsql
    AS $$ BEGIN PERFORM jmsq.send('done', upper(m.body)); END $$;
SELECT jmsq.create_queue('work'), jmsq.create_queue('done');
SELECT FROM jmsq.handle('work', 'pass_on');
SELECT jmsq.send('work', 'job') > 0;
SELECT body FROM jmsq.receive('done', timeout_ms => 180000);
SELECT destination, workers, last_error FROM jmsq.handlers;
SELECT jmsq.unhandle('work');
DROP FUNCTION pass_on;

DROP EXTENSION jmsq;
