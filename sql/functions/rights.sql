-- Rights on destinations.

CREATE OR REPLACE FUNCTION jmsq.grant(pattern text, role text, rights text)
    RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_grant';
COMMENT ON FUNCTION jmsq.grant IS
    'Gives a role send, receive, browse, manage or all on a name or pattern.';

CREATE OR REPLACE FUNCTION jmsq.revoke(pattern text, role text, rights text)
    RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_revoke';
COMMENT ON FUNCTION jmsq.revoke IS 'Takes back rights that were granted on this very pattern.';

CREATE OR REPLACE FUNCTION jmsq._grants()
    RETURNS TABLE (pattern text, role text, rights text)
    ROWS 100 LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_grants';
COMMENT ON FUNCTION jmsq._grants IS 'Internal: the rows of jmsq.grants.';

CREATE OR REPLACE VIEW jmsq.grants AS
    SELECT pattern, role, rights FROM jmsq._grants();
COMMENT ON VIEW jmsq.grants IS 'The rights that have been granted.';

CREATE OR REPLACE FUNCTION jmsq.my_rights(destination text)
    RETURNS text[] LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_my_rights';
COMMENT ON FUNCTION jmsq.my_rights IS 'Lists the rights that the current role has on a name.';

CREATE OR REPLACE FUNCTION jmsq.adopt(missing_role text, role text = NULL)
    RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_adopt';
COMMENT ON FUNCTION jmsq.adopt IS
    'Gives a role all that belonged to one that a restore lacked, and returns how many things.';

CREATE OR REPLACE FUNCTION jmsq._anchor_owner() RETURNS trigger
    LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_anchor_owner';
COMMENT ON FUNCTION jmsq._anchor_owner IS 'Internal: shows the server who owns a restored row.';

CREATE OR REPLACE FUNCTION jmsq._guard_owners() RETURNS event_trigger
    LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_guard_owners';
COMMENT ON FUNCTION jmsq._guard_owners IS 'Internal: names what DROP OWNED would leave behind.';
