-- Handlers.

-- The function is stored by name, since a restore gives it another OID.
CREATE TABLE jmsq.handler (
    key bigint,                     -- of the destination's name
    row_id bigint,
    destination text NOT NULL,
    owner jmsq.stored_role NOT NULL,
    function_schema text NOT NULL,
    function_name text NOT NULL,
    function_owner text NOT NULL,   -- when the handler was set
    workers int NOT NULL,
    selector text,
    timeout_ms bigint NOT NULL,
    function_role jmsq.sender,      -- the function's owner by id; NULL from a dump of 1.1
    failure bytea NOT NULL          -- the last one, overwritten in place
        DEFAULT decode(repeat('00', 1024), 'hex'),
    PRIMARY KEY (key, row_id)
);
ALTER TABLE jmsq.handler ALTER failure SET STORAGE PLAIN;
COMMENT ON TABLE jmsq.handler IS 'Internal: handlers.';
CALL jmsq._adopt_table('jmsq.handler', true);
SELECT pg_extension_config_dump('jmsq.handler', '');

CREATE UNLOGGED TABLE jmsq.handler_error (
    key bigint,                     -- the handler's
    row_id bigint,
    handler bigint NOT NULL,        -- its row_id
    failed_at timestamptz NOT NULL,
    error text NOT NULL,
    had_message boolean NOT NULL,
    unused boolean,
    PRIMARY KEY (key, row_id)
);
COMMENT ON TABLE jmsq.handler_error IS 'Internal: empty; a dump of 1.1 may grant rights on it.';
CALL jmsq._adopt_table('jmsq.handler_error', false);
