-- Schedules.

CREATE OR REPLACE FUNCTION jmsq.schedule(
    name text, cron text, destination text, body anycompatible, timezone text = 'UTC',
    missed text = 'latest', priority int = NULL, ttl_ms bigint = NULL, properties jsonb = NULL,
    type text = NULL, group_id text = NULL)
    RETURNS timestamptz LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_schedule';
COMMENT ON FUNCTION jmsq.schedule IS
    'Has a message sent at each time of a cron expression, and returns the next time.';

CREATE OR REPLACE FUNCTION jmsq.unschedule(name text)
    RETURNS boolean LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_unschedule';
COMMENT ON FUNCTION jmsq.unschedule IS 'Deletes a schedule; returns false if there was none.';

CREATE OR REPLACE FUNCTION jmsq.pause_schedule(name text)
    RETURNS boolean LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_pause_schedule';
COMMENT ON FUNCTION jmsq.pause_schedule IS
    'Stops a schedule from sending; returns false if it was paused already.';

CREATE OR REPLACE FUNCTION jmsq.resume_schedule(name text)
    RETURNS boolean LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_resume_schedule';
COMMENT ON FUNCTION jmsq.resume_schedule IS
    'Has a paused schedule send again from its next time; returns false if it was not paused.';

CREATE OR REPLACE FUNCTION jmsq.run_schedule(name text)
    RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_run_schedule';
COMMENT ON FUNCTION jmsq.run_schedule IS
    'Sends a schedule''s message now, and returns its id. The next time stays as it is.';

CREATE OR REPLACE FUNCTION jmsq._schedule_states()
    RETURNS TABLE (name text, state text, ambiguity text, plain_spelling text)
    ROWS 100 LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_schedule_states';
COMMENT ON FUNCTION jmsq._schedule_states IS
    'Internal: whether each schedule runs, and why its expression would now be refused.';

CREATE OR REPLACE VIEW jmsq.schedule_states AS
    SELECT name, state FROM jmsq._schedule_states();
COMMENT ON VIEW jmsq.schedule_states IS
    'Whether each schedule is active, paused, or copied from a template and not yet asked for.';

CREATE OR REPLACE FUNCTION jmsq._schedules()
    RETURNS TABLE (
        name text, cron text, timezone text, destination text, owner text, next_at timestamptz,
        last_at timestamptz, last_error text)
    ROWS 100 LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_schedules';
COMMENT ON FUNCTION jmsq._schedules IS 'Internal: the rows of jmsq.schedules.';

CREATE OR REPLACE VIEW jmsq.schedules AS
    SELECT name, cron, timezone, destination, owner, next_at, last_at, last_error
      FROM jmsq._schedules();
COMMENT ON VIEW jmsq.schedules IS 'Schedules, with their next time and their last failure.';

CREATE OR REPLACE FUNCTION jmsq.cron_times(
    cron text, timezone text = 'UTC', after timestamptz = NULL, count int = 5)
    RETURNS SETOF timestamptz ROWS 5 LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_cron_times';
COMMENT ON FUNCTION jmsq.cron_times IS 'Returns the next times of a cron expression.';
