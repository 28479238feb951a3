-- Rights on destinations.

CREATE TABLE jmsq.permission (
    key bigint,                     -- of the pattern
    row_id bigint,
    pattern text NOT NULL,
    role jmsq.stored_role NOT NULL, -- '-' for PUBLIC
    rights int NOT NULL,
    unused boolean,
    PRIMARY KEY (key, row_id)
);
COMMENT ON TABLE jmsq.permission IS 'Internal: grants.';
CALL jmsq._adopt_table('jmsq.permission', true);

-- The grants of a dropped role end with it.
SELECT pg_extension_config_dump('jmsq.permission', 'WHERE role::pg_catalog.text <> ''0''');
