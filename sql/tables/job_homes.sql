-- It is not dumped: see src/tables/job_home.c.
CREATE TABLE jmsq.job_home (
    key bigint,                     -- the schedule's or the handler's
    row_id bigint,
    database bigint NOT NULL,       -- its OID
    PRIMARY KEY (key, row_id)
);
COMMENT ON TABLE jmsq.job_home IS 'Internal: where each schedule or handler was asked for.';
CALL jmsq._adopt_table('jmsq.job_home', false);
