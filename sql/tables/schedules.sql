-- Schedules.

CREATE TABLE jmsq.stored_schedule (
    key bigint,                     -- of the name
    row_id bigint,
    next_at timestamptz NOT NULL,   -- when the worker next takes it up; infinity while paused
    owed_at timestamptz NOT NULL,   -- the first time that was neither sent nor skipped
    last_at timestamptz,            -- the last time that was sent
    origin timestamptz NOT NULL,    -- from which @every counts
    owner jmsq.stored_role NOT NULL,
    priority int NOT NULL,
    ttl_ms bigint NOT NULL,         -- -1 for the destination's default
    body_type "char" NOT NULL,
    name text NOT NULL,
    cron text NOT NULL,
    timezone text NOT NULL,
    destination text NOT NULL,
    type text,
    group_id text,
    properties jsonb,
    body text,
    body_bytes bytea,
    last_error text,
    missed int NOT NULL,            -- how many of the missed times to send
    unused boolean,
    PRIMARY KEY (key, row_id)
);
CREATE INDEX ON jmsq.stored_schedule (next_at);
COMMENT ON TABLE jmsq.stored_schedule IS 'Internal: schedules.';
CALL jmsq._adopt_table('jmsq.stored_schedule', true);
SELECT pg_extension_config_dump('jmsq.stored_schedule', '');
