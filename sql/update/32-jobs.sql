-- It is not dumped: see src/tables/job_home.c.
CREATE TABLE jmsq.job_home (
    key bigint,                     -- the schedule's or the handler's
    row_id bigint,
    database bigint NOT NULL,       -- its OID
    PRIMARY KEY (key, row_id)
);
COMMENT ON TABLE jmsq.job_home IS 'Internal: where each schedule or handler was asked for.';
CALL jmsq._adopt_table('jmsq.job_home', false);

-- The row id is random, so that a logical subscriber's rows do not meet its publisher's.
INSERT INTO jmsq.job_home
SELECT j.key, (random() * 1e18)::bigint, d.oid::bigint
  FROM (SELECT key FROM jmsq.stored_schedule UNION SELECT key FROM jmsq.handler) j, pg_database d
 WHERE d.datname = current_database();
