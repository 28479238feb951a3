-- Cron expressions, and making, pausing, running and removing schedules.
\pset format unaligned
\pset tuples_only on
\pset null '(null)'
SET timezone = 'UTC';
SET datestyle = 'ISO';
CREATE EXTENSION jmsq;

-- Days, a change to summer time, and a period.
SELECT * FROM jmsq.cron_times('0 9 * * MON#2', after => '2030-01-01', count => 2);
SELECT * FROM jmsq.cron_times('30 2 * * *', 'Europe/Berlin', '2030-03-30', 3);
SELECT * FROM jmsq.cron_times('@every 90 minutes', after => '2030-01-01', count => 2);

-- What could be read in two ways is refused.
SELECT jmsq.cron_times('0 45 6 ? * 2-6');
SELECT jmsq.cron_times('*/90 * * * *');
SELECT jmsq.cron_times('@daily', 'EST');
SELECT jmsq.cron_times('@daily', count => 100000000);

-- No time comes while this test runs.
SELECT jmsq.schedule('audit', '@every 1 year', 'audits', 'books', type => 'yearly') AS first \gset
SELECT jmsq.schedule('audit', '@every 1 year', 'audits', 'books', type => 'yearly') = :'first';
SELECT name, cron, timezone, destination, last_at, last_error FROM jmsq.schedules;

-- A run sends now, and leaves the next time.
SELECT jmsq.run_schedule('audit') AS id \gset
SELECT id = :id, body, type, properties ->> 'JMS_jmsq_schedule' FROM jmsq.receive('audits');
SELECT next_at = :'first' FROM jmsq.schedules;

-- A pause outlasts a new declaration.
SELECT jmsq.pause_schedule('audit'), jmsq.pause_schedule('audit');
SELECT jmsq.schedule('audit', '@every 1 year', 'audits', 'stock');
TABLE jmsq.schedule_states;
SELECT jmsq.resume_schedule('audit'), jmsq.resume_schedule('audit');
SELECT state, next_at = :'first' FROM jmsq.schedules JOIN jmsq.schedule_states USING (name);

SELECT jmsq.unschedule('audit'), jmsq.unschedule('audit');
SELECT jmsq.run_schedule('audit');

DROP EXTENSION jmsq;
