-- Rights on destinations.

CREATE TABLE jmsq.permission (
    key bigint,                     -- of the pattern
    row_id bigint,
    pattern text NOT NULL,
    role regrole NOT NULL,          -- 0 for PUBLIC
    rights int NOT NULL,
    unused boolean,
    PRIMARY KEY (key, row_id)
);
COMMENT ON TABLE jmsq.permission IS 'Internal: grants.';
CALL jmsq._adopt_table('jmsq.permission', true);
SELECT pg_extension_config_dump('jmsq.permission',
    'WHERE role::pg_catalog.oid IN (SELECT oid FROM pg_catalog.pg_roles UNION SELECT 0)');
